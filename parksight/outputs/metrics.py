"""A site's figures for Prometheus. They are worked out when asked for, so none is left over."""

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from parksight.site.state import Counts, SiteState, Status

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class _SiteCollector(Collector):
    def __init__(self, site: SiteState, faults: Mapping[str, str]) -> None:
        self._site, self._faults = site, faults

    def _gauge(
        self, name: str, about: str, labels: str, samples: Iterable[tuple[list[str], float]]
    ) -> Metric:
        gauge = GaugeMetricFamily(f"parksight_{name}", about, labels=["site", *labels.split()])
        for values, number in samples:
            gauge.add_metric([self._site.name, *values], number)
        return gauge

    def _counts(self, group: str, counts: Mapping[str, Counts]) -> Metric:
        return self._gauge(
            f"{group}_spaces",
            f"Spaces of each {group}, by state.",
            f"{group} state",
            (([name, state], n) for name in counts for state, n in counts[name].items()),
        )

    def collect(self) -> Iterator[Metric]:
        site, cameras = self._site, self._site.cameras.values()
        yield self._gauge(
            "spaces",
            "The site's spaces by state; a shared bay counts once.",
            "state",
            (([state], count) for state, count in site.counts.items()),
        )
        yield self._counts("zone", site.zones)
        yield self._counts("kind", site.kinds)
        yield self._counts("camera", {camera.name: camera.counts for camera in cameras})
        yield self._gauge(
            "overstays", "Vehicles that are past their limit.", "", [([], len(site.overstays))]
        )
        yield self._gauge(
            "camera_up",
            "1 while the camera gives live pictures that can be read.",
            "camera",
            (([camera.name], camera.status == "live") for camera in cameras),
        )
        yield self._gauge(
            "camera_status",
            "1 for the camera's present status.",
            "camera status",
            (
                ([c.name, status], c.status == status)
                for c in cameras
                for status in get_args(Status)
            ),
        )
        yield self._gauge(
            "camera_last_frame_timestamp_seconds",
            "When the camera's newest picture was taken.",
            "camera",
            (([c.name], c.last_frame.timestamp()) for c in cameras if c.last_frame),
        )
        yield self._gauge(
            "output_up",
            "1 while the output has no fault.",
            "output",
            (([name], not fault) for name, fault in self._faults.items()),
        )


def metrics_text(site: SiteState, faults: Mapping[str, str]) -> bytes:
    """`faults` has each output's fault by its name, and empty text for one that is well."""
    registry = CollectorRegistry()
    registry.register(_SiteCollector(site, faults))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
