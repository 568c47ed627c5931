"""sync's metrics for Prometheus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args

from agentcfg.errors import AgentcfgError, missing_extra
from agentcfg.outputs.plan import Status
from agentcfg.sync.rounds import Round


@contextmanager
def serving_metrics(host: str, port: int) -> Iterator[Callable[[Round], None]]:
    """Serve them for the length of the block. Yields the function that records a round."""
    try:
        from prometheus_client import CollectorRegistry, Counter, Gauge, Info, start_http_server
    except ImportError:
        raise missing_extra("metrics", "--metrics needs prometheus-client") from None
    registry = CollectorRegistry()

    def gauge(name: str, text: str) -> Gauge:
        return Gauge(f"agentcfg_sync_{name}", text, registry=registry)

    success = gauge("last_success_timestamp_seconds", "When the store last matched the repository.")
    drift = gauge("drift", "Objects that the last plan found changed in the store.")
    waiting = gauge("waiting", "1 while a plan waits for approval.")
    commit = Info("agentcfg_sync_commit", "The commit that the store last matched.", registry=registry)
    rounds = Counter("agentcfg_sync_rounds", "Rounds, by how they ended.", ["status"], registry=registry)
    for status in get_args(Status):
        rounds.labels(status)

    def record(done: Round) -> None:
        rounds.labels(done.status).inc()
        if done.plan:
            drift.set(done.drift)
            waiting.set(done.status == "waiting")
        if done.status in ("applied", "unchanged"):
            success.set_to_current_time()
            commit.info({"commit": done.commit or ""})

    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        message = f"can't serve metrics on {host}:{port}: {getattr(error, 'strerror', 'it is no host name')}"
        raise AgentcfgError(message, hint="give --metrics another address", rule="system-error") from None
    with server:
        try:
            yield record
        finally:
            server.shutdown()
