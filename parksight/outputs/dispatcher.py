"""Hand a site's news to its outputs, so that none can hold up another or the cameras."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from parksight.outputs import Output, OutputClosed
from parksight.site.faults import described
from parksight.site.state import News, SiteState
from parksight_core.console import log
from parksight_core.errors import ParksightError

AnOutput = TypeVar("AnOutput", bound=Output)
MOST_QUEUED = 500
_MOST_WITH_PICTURES = 16
_TICK_S = 1.0
_STUCK_AFTER_S = 10.0
_REOPEN_AFTER_S = 30.0
_CLOSING_S = 5.0


@dataclass(frozen=True, repr=False)  # an argument may hold a password
class OutputSetup:
    """How to make an output. The output is made anew when this changes."""

    make: Callable[..., Output]
    arguments: tuple[object, ...] = ()


class _Runner:
    """One output, with its thread and its queue."""

    def __init__(self, name: str, setup: OutputSetup, site: SiteState) -> None:
        self.name, self.setup = name, setup
        self.output: Output | None = None
        self.failure = ""
        self.tried_opening, self.has_ended = threading.Event(), threading.Event()
        self._queue = deque([News(site)])
        self._changed = threading.Condition()
        self._missed = 0
        self._logged_fault = ""
        self._busy_since: float | None = None
        self._closing = False

    def start(self, after: "_Runner | None") -> None:
        threading.Thread(target=self._run, args=(after,), name=self.name, daemon=True).start()

    @property
    def reported_fault(self) -> str:
        return self.failure or (self.output.fault if self.output else "")

    @property
    def fault(self) -> str:
        began = self._busy_since
        is_stuck = began is not None and time.monotonic() - began > _STUCK_AFTER_S
        return self.reported_fault or ("is not taking what it is sent" if is_stuck else "")

    def put(self, news: News) -> None:
        with self._changed:
            if self.has_ended.is_set():
                return
            if len(self._queue) >= _MOST_WITH_PICTURES:
                news = replace(news, update=news.update and replace(news.update, image=None))
                last = self._queue[-1]
                if last.update and not (last.update.changes or last.places or last.events):
                    self._queue.pop()  # the newer state says all that it did
            if len(self._queue) >= MOST_QUEUED:
                self._queue.popleft()
                self._missed += 1
            self._queue.append(news)
            self._changed.notify_all()

    def wait_for_room(self, stop: threading.Event) -> None:
        with self._changed:
            while len(self._queue) >= _MOST_WITH_PICTURES // 2:
                if self.reported_fault or stop.is_set():
                    return
                self._changed.wait(0.2)

    def begin_closing(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def _run(self, after: "_Runner | None") -> None:
        if after:  # its goodbye to a broker must not follow this one's hello
            after.has_ended.wait(_STUCK_AFTER_S)
        try:
            if output := self._open():
                try:
                    self._deliver(output)
                finally:
                    output.close()
        except Exception as error:
            self._fail(error)
        finally:
            with self._changed:
                self._queue.clear()
                self.has_ended.set()

    def _open(self) -> Output | None:
        while True:
            try:
                output = self.setup.make(*self.setup.arguments)
                output.open(self._queue[0].site)
                self.output, self.failure = output, ""
                return output
            except Exception as error:
                self._fail(error)
            finally:
                self.tried_opening.set()
            with self._changed:
                if self._changed.wait_for(lambda: self._closing, _REOPEN_AFTER_S):
                    return None

    def _deliver(self, output: Output) -> None:
        next_tick = time.monotonic() + _TICK_S
        while self._queue or not self._closing:
            news = self._take(next_tick - time.monotonic())
            self._busy_since = time.monotonic()
            try:
                if news:
                    output.handle(news)
                    self.failure = ""
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + _TICK_S
                    output.tick()
            except OutputClosed:
                raise
            except Exception as error:
                self._fail(error)
            finally:
                self._busy_since = None
            self._log_fault()

    def _take(self, seconds: float) -> News | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing, seconds)
            if not self._queue:
                return None
            news, missed, self._missed = self._queue.popleft(), self._missed, 0
            self._changed.notify_all()
        return replace(news, missed=missed) if missed else news

    def _fail(self, error: Exception) -> None:
        self.failure = described(error)
        self._log_fault()

    def _log_fault(self) -> None:
        earlier, self._logged_fault = self._logged_fault, self.reported_fault
        if self._logged_fault and self._logged_fault != earlier:
            log.warning("%s: %s", self.name, self._logged_fault)
        elif earlier and not self._logged_fault:
            log.info("%s: working again", self.name)


class Dispatcher:
    def __init__(self) -> None:
        self._runners: dict[str, _Runner] = {}

    def use(self, setups: Mapping[str, OutputSetup], site: SiteState) -> None:
        """Start, replace and end outputs, so that just these run. It waits for none of them."""
        earlier, runners = self._runners, {}
        for name, runner in earlier.items():
            if runner.setup == setups.get(name):
                runners[name] = runner
            else:
                runner.begin_closing()
        for name in setups.keys() - runners.keys():
            runners[name] = _Runner(name, setups[name], site)
            runners[name].start(after=earlier.get(name))
        self._runners = {name: runners[name] for name in setups}

    def publish(self, news: News) -> None:
        for runner in self._runners.values():
            runner.put(news)

    def wait_for_room(self, stop: threading.Event) -> None:
        """A recording can wait for its outputs, and so lose nothing."""
        for runner in self._runners.values():
            runner.wait_for_room(stop)

    def check_opened(self) -> None:
        for runner in self._runners.values():
            runner.tried_opening.wait(_STUCK_AFTER_S)
            if runner.output is None and runner.failure:
                raise ParksightError(runner.failure)

    def find(self, kind: type[AnOutput]) -> AnOutput | None:
        outputs = (runner.output for runner in self._runners.values())
        return next((output for output in outputs if isinstance(output, kind)), None)

    @property
    def faults(self) -> dict[str, str]:
        """Every output's fault by its name; empty for one that is well."""
        return {name: runner.fault for name, runner in self._runners.items()}

    def check_one_runs(self) -> None:
        runners = self._runners.values()
        if runners and all(runner.has_ended.is_set() for runner in runners):
            raise ParksightError("; ".join(runner.failure for runner in runners))

    def finish(self, stop: threading.Event) -> None:
        """Let every output take all that is queued for it; raises if one could not."""
        for runner in self._runners.values():
            runner.begin_closing()
        for runner in self._runners.values():
            while not (runner.has_ended.wait(0.05) or stop.is_set()):
                pass
        if failures := [runner.failure for runner in self._runners.values() if runner.failure]:
            raise ParksightError("; ".join(failures))

    def close(self) -> None:
        for runner in self._runners.values():
            runner.begin_closing()
        deadline = time.monotonic() + _CLOSING_S
        for runner in self._runners.values():
            runner.has_ended.wait(deadline - time.monotonic())
