"""Prometheus metrics. No label comes from a caller, so their number is bounded and they name no firm."""

from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily

from spillover.features.days import first_day
from spillover.features.store.parquet import SECONDS_IN_DAY
from spillover.serving.decision_log.decisions import Decision
from spillover.serving.endpoint.live import LiveChampion

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, live: LiveChampion) -> None:
        self.live, self.registry = live, CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "spillover", "registry": self.registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **shared)
        self.seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=SECONDS, **shared)
        self.decisions = Counter("decisions", "Decisions logged.", ["model_version", "grade"], **shared)
        self.warnings = Counter("warnings", "Warnings given.", ["code"], **shared)
        self.registry.register(self)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def decided(self, decisions: Sequence[Decision]) -> None:
        for made in decisions:
            self.decisions.labels(made.model_version, made.grade).inc()
            for warning in made.warnings:
                self.warnings.labels(warning["code"]).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        scorer = self.live.champion.scorer
        yield GaugeMetricFamily("spillover_model_version", "The version in service.", int(scorer.version))
        yield GaugeMetricFamily(
            "spillover_snapshot_timestamp_seconds",
            "The first day of the online snapshot's month.",
            int(first_day(scorer.feature_version.month)) * SECONDS_IN_DAY,
        )
        yield GaugeMetricFamily(
            "spillover_update_refused",
            "1 while the latest champion or features cannot be loaded.",
            self.live.refused is not None,
        )

    def text(self) -> bytes:
        return generate_latest(self.registry)
