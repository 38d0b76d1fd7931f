"""The renderer's metrics, under Argo CD's names where it has one."""

import contextlib
from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram

_REQUESTS = Counter("argocd_git_request", "Git requests made", ["repo", "request_type"])
_DURATIONS = Histogram(
    "argocd_git_request_duration_seconds",
    "Duration of Git requests",
    ["repo", "request_type"],
    buckets=(0.1, 0.25, 0.5, 1, 2, 4, 10, 20),
)
FETCH_FAILURES = Counter("argocd_git_fetch_fail", "Git fetches that failed", ["repo", "revision"])
PENDING = Gauge("argocd_repo_pending_request_total", "Renders that wait for a tool or run one", ["repo"])
RENDERS = Counter("tideward_render", "Sources rendered, by whether the cache had them", ["tool", "cache"])
CACHE_REPAIRS = Counter(
    "tideward_source_cache_repairs", "Times that the renderer's disk was found damaged or full", ["cache"]
)


@contextlib.contextmanager
def git_request(repo: str, request_type: str) -> Iterator[None]:
    _REQUESTS.labels(repo, request_type).inc()
    with _DURATIONS.labels(repo, request_type).time():
        yield
