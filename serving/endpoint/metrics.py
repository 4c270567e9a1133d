"""Prometheus metrics. No label comes from a caller, so their number is bounded and they name no firm."""

from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from spillover.features.days import first_day
from spillover.features.store.parquet import SECONDS_IN_DAY
from spillover.serving.decision_log.decisions import Decision
from spillover.serving.endpoint.live import LiveChampion

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
BATCHES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self, live: LiveChampion) -> None:
        self.live, self.registry = live, CollectorRegistry()
        # `serve` and `bentoml serve` both name a folder in which every worker keeps its counts.
        self._pooled = None if values.ValueClass is values.MutexValue else MultiProcessCollector(None)
        shared: dict[str, Any] = {
            "namespace": "spillover",
            "registry": None if self._pooled else self.registry,
        }
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **shared)
        self.seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=SECONDS, **shared)
        self.decisions = Counter("decisions", "Decisions logged.", ["model_version", "grade"], **shared)
        self.warnings = Counter("warnings", "Warnings given.", ["code"], **shared)
        self.batches = Histogram("batch_requests", "Requests scored together.", buckets=BATCHES, **shared)
        self.registry.register(self)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def decided(self, decisions: Sequence[Decision]) -> None:
        for made in decisions:
            self.decisions.labels(made.model_version, made.grade).inc()
            for warning in made.warnings:
                self.warnings.labels(warning["code"]).inc()

    def collect(self) -> Iterator[Metric]:
        if self._pooled:
            # Feast keeps its own there too.
            yield from (family for family in self._pooled.collect() if family.name.startswith("spillover_"))
        # The gauges are the answering worker's own. All follow the one ledger.
        if self.live.scores:
            version = int(self.live.champion.scorer.version)
            yield GaugeMetricFamily("spillover_model_version", "The version in service.", version)
        yield GaugeMetricFamily(
            "spillover_snapshot_timestamp_seconds",
            "The first day of the online snapshot's month.",
            int(first_day(self.live.feature_version.month)) * SECONDS_IN_DAY,
        )
        yield GaugeMetricFamily(
            "spillover_update_refused",
            "1 while the latest champion or features cannot be loaded.",
            self.live.refused is not None,
        )

    def text(self) -> bytes:
        return generate_latest(self.registry)
