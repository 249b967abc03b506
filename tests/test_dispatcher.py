import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest
from helpers import wait_for

from parksight.outputs import Output
from parksight.outputs.dispatcher import MOST_QUEUED, Dispatcher, OutputSetup
from parksight.site.state import News, SiteState
from parksight_core.errors import ParksightError

SITE = SiteState("site", UTC, datetime.now(UTC))


class Recorder(Output):
    def __init__(self, received, may_go_on=None):
        self.received, self.may_go_on = received, may_go_on

    def handle(self, news):
        self.received.append(news)
        if self.may_go_on:
            self.may_go_on.wait()

    def close(self):
        self.received.append("closed")


class Broken(Output):
    def handle(self, news):
        raise ValueError("rtsp://admin:s3cret@camera")


class Refused(Output):
    def open(self, site):
        raise ParksightError("the broker refused")


@pytest.fixture
def dispatcher():
    with closing(Dispatcher()) as dispatcher:
        yield dispatcher


def test_a_blocked_or_broken_output_holds_up_no_other(dispatcher):
    quick, slow, may_go_on = [], [], threading.Event()
    setups = {
        "slow": OutputSetup(Recorder, (slow, may_go_on)),
        "broken": OutputSetup(Broken),
        "quick": OutputSetup(Recorder, (quick,)),
    }
    dispatcher.use(setups, SITE)
    wait_for(lambda: slow)
    for _ in range(2):
        sent = len(quick) + MOST_QUEUED - 100
        for _ in range(MOST_QUEUED - 100):
            dispatcher.publish(News(SITE))
        wait_for(lambda sent=sent: len(quick) >= sent)
    fault = wait_for(lambda: dispatcher.faults["broken"])
    assert "ValueError" in fault and "s3cret" not in fault

    may_go_on.set()
    wait_for(lambda: len(slow) == 1 + MOST_QUEUED)
    assert [news.missed for news in slow if news.missed] == [MOST_QUEUED - 200]


def test_only_an_output_whose_settings_changed_is_replaced(dispatcher):
    kept, first, second = [], [], [None]
    dispatcher.use(
        {"a": OutputSetup(Recorder, (kept,)), "b": OutputSetup(Recorder, (first,))}, SITE
    )
    dispatcher.use(
        {"a": OutputSetup(Recorder, (kept,)), "b": OutputSetup(Recorder, (second, None))}, SITE
    )
    wait_for(lambda: len(second) == 2)
    assert first[-1] == "closed" and "closed" not in kept


def test_an_output_that_cannot_open_says_why(dispatcher):
    dispatcher.use({"mqtt": OutputSetup(Refused)}, SITE)
    with pytest.raises(ParksightError, match="the broker refused"):
        dispatcher.check_opened()
    assert dispatcher.faults == {"mqtt": "the broker refused"}
