"""What follows a site: JSON lines, MQTT, a webhook, metrics and the history."""

from parksight.site.state import News, SiteState
from parksight_core.errors import ParksightError


class OutputClosed(ParksightError):
    """The output can never take news again."""


class Output:
    """The dispatcher calls an output's methods from a thread that is that output's alone.

    `fault` says what is wrong now, and is empty while all is well. Any thread may set it.
    """

    name = "output"
    fault = ""

    def open(self, site: SiteState) -> None:
        """Raises `ParksightError` if the output's settings are wrong."""

    def handle(self, news: News) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Called about once a second."""

    def close(self) -> None:
        """Called last, if `open` succeeded."""
