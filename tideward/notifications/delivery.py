"""Delivering the oldest notification that waits for one target."""

import re
from collections.abc import Callable
from typing import Literal

import aiohttp
import orjson
import structlog
from pydantic import BaseModel

from tideward import names
from tideward.controlplane.plane import ControlPlane
from tideward.errors import TidewardError
from tideward.kube.client import ApiError, KubeClient
from tideward.kube.resources import APPLICATION_SETS, APPLICATIONS
from tideward.kube.watch import version_of
from tideward.notifications.outbox import Notification, outbox_of, project_for, with_outbox
from tideward.notifications.payloads import request_for
from tideward.notifications.targets import Target, find_target
from tideward.objects import Obj, annotations_of, dig, name_of, namespace_of
from tideward.times import now, parse_timestamp

log = structlog.get_logger()

_RESOURCES = {resource.kind: resource for resource in (APPLICATIONS, APPLICATION_SETS)}
_TIMEOUT_SECONDS = 10
_GIVE_UP_SECONDS = 3 * 24 * 3600
_MAX_RETRY_AFTER = 3600
_TRIES = 10
_SLACK_CODE = re.compile(r"[a-z_]{1,60}")


class Route(BaseModel):
    """One resource's notifications to one target."""

    kind: str
    namespace: str
    name: str
    target: str

    @property
    def workflow_id(self) -> str:
        return f"notification/{self.kind.lower()}/{self.namespace}/{self.name}/{self.target}"


class Delivery(BaseModel):
    result: Literal["nothing", "delivered", "failed"]
    retry_after: float = 0


class _RefusedError(TidewardError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def routes_of(resource: Obj) -> list[Route]:
    """Those on which something waits."""
    return [
        Route(kind=resource["kind"], namespace=namespace_of(resource), name=name_of(resource), target=target)
        for target in dict.fromkeys(news.target for news in outbox_of(resource))
    ]


async def deliver_next(plane: ControlPlane, route: Route) -> Delivery:
    """It leaves the outbox only after the target has accepted it, so a crash in between repeats it."""
    resource = await plane.kube.get(_RESOURCES[route.kind], route.namespace, route.name)
    news = next((each for each in outbox_of(resource) if each.target == route.target), None)
    if resource is None or news is None:
        return Delivery(result="nothing")
    try:
        target = find_target(plane, route.target, project_for(resource))
        await _post(target, *request_for(target, resource, news, plane.settings.cm.get("url", "")))
    except TidewardError as error:
        queued = parse_timestamp(news.at)
        expired = queued is None or (now() - queued).total_seconds() > _GIVE_UP_SECONDS
        if expired or news.error != str(error):
            log.warning(
                "a notification was dropped" if expired else "a notification failed",
                route=route.workflow_id,
                error=str(error),
            )
            failed = None if expired else news.model_copy(update={"error": str(error)})
            await change_outbox(plane.kube, resource, lambda current: _replaced(current, news, failed))
        return Delivery(result="failed", retry_after=getattr(error, "retry_after", 0))
    await change_outbox(plane.kube, resource, lambda current: _replaced(current, news, None))
    return Delivery(result="delivered")


async def change_outbox(kube: KubeClient, resource: Obj, change: Callable[[Obj], Obj]) -> None:
    """Write the outbox of `change(resource)`, guarded by resourceVersion."""
    api, namespace, name = _RESOURCES[resource["kind"]], namespace_of(resource), name_of(resource)
    current: Obj | None = resource
    for tried in range(1, _TRIES + 1):
        if current is None or dig(current, "metadata", "uid") != dig(resource, "metadata", "uid"):
            return
        if (text := annotations_of(change(current)).get(names.OUTBOX)) == annotations_of(current).get(
            names.OUTBOX
        ):
            return
        try:
            metadata = {"resourceVersion": version_of(current), "annotations": {names.OUTBOX: text}}
            await kube.patch(api, namespace, name, {"metadata": metadata})
            return
        except ApiError as error:
            if error.status not in (404, 409) or tried == _TRIES:
                raise
        current = await kube.get(api, namespace, name)


def _replaced(resource: Obj, news: Notification, by: Notification | None) -> Obj:
    kept = (by if (each.id, each.target) == (news.id, news.target) else each for each in outbox_of(resource))
    return with_outbox(resource, [each for each in kept if each])


async def _post(target: Target, body: bytes, headers: dict[str, str]) -> None:
    """No error quotes the URL or the reply: a webhook's URL is its credential."""
    try:
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS), trust_env=True
            ) as session,
            session.post(target.url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            if not 200 <= response.status < 300:
                wait = response.headers.get("Retry-After", "")
                retry_after = min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0
                raise _RefusedError(f"the endpoint answered {response.status}", retry_after)
            if target.kind == "slack" and response.content_type == "application/json":
                # Slack's Web API reports a refusal with status 200.
                reply = await response.json(loads=orjson.loads)
                if dig(reply, "ok") is False:
                    code = _SLACK_CODE.fullmatch(str(reply.get("error")))
                    raise _RefusedError(f"Slack answered {code[0] if code else 'with an error'}")
    except TimeoutError:
        raise _RefusedError(f"the endpoint gave no answer within {_TIMEOUT_SECONDS} s") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise _RefusedError(f"the endpoint cannot be reached ({type(error).__name__})") from None
