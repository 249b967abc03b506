"""Which outputs a site has."""

from parksight.outputs.dispatcher import OutputSetup
from parksight.site.settings import SiteSettings


def standard_outputs(settings: SiteSettings) -> dict[str, OutputSetup]:
    """Those that the settings ask for, under `watch` and `serve` alike."""
    outputs: dict[str, OutputSetup] = {}
    return outputs


def page_outputs() -> dict[str, OutputSetup]:
    """Work on the cameras' frames that only the page makes use of."""
    return {}
