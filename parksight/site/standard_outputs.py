"""Which outputs a site has."""

from parksight.outputs.crop_store import CropStore
from parksight.outputs.dispatcher import OutputSetup
from parksight.outputs.history.output import History
from parksight.outputs.mqtt import Mqtt
from parksight.outputs.offers import Offers
from parksight.outputs.webhook import Webhook
from parksight.site.settings import SiteSettings


def standard_outputs(settings: SiteSettings) -> dict[str, OutputSetup]:
    """Those that the settings ask for, under `watch` and `serve` alike."""
    outputs: dict[str, OutputSetup] = {}
    if settings.history:
        outputs["history"] = OutputSetup(History, (settings.history, settings.history_days))
    if settings.mqtt:
        outputs["mqtt"] = OutputSetup(Mqtt, (settings.mqtt, settings.mqtt_ca))
    if settings.webhook:
        outputs["webhook"] = OutputSetup(Webhook, (settings.webhook, settings.webhook_ca))
    return outputs


def page_outputs() -> dict[str, OutputSetup]:
    """Work on the cameras' frames that only the page makes use of."""
    return {"offers": OutputSetup(Offers, ()), "crops": OutputSetup(CropStore)}
