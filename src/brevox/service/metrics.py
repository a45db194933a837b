"""Prometheus metrics. Every label comes from a fixed set, so none can hold what a client sent."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "brevox_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "brevox_request_seconds",
            "From a request's headers to its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.refusals = Counter(
            "brevox_refusals", "Requests and streams refused.", ["cause"], registry=registry
        )
        self.decisions = Counter(
            "brevox_decisions", "Decisions given.", ["task", "decision"], registry=registry
        )
        self.restarts = Counter(
            "brevox_worker_restarts", "Workers that ended and were replaced.", registry=registry
        )

    def watch(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, registry=self.registry).set_function(read)
