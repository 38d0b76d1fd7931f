"""The shared poll's rounds and its supervision, without a server."""

import asyncio
from types import SimpleNamespace

import pytest

from harness.manifests import config_map
from tests.controller.test_refresh import deployed
from tests.support.tenants import HandFedPlane, application, project
from tideward import names
from tideward.controller import polling
from tideward.controlplane.settings import Settings
from tideward.kube.resources import CONFIG_MAPS
from tideward.model.messages import Push
from tideward.objects import app_key
from tideward.reconcile import coverage, views
from tideward.reconcile.coverage import OTHERS, Coverage, repositories_of
from tideward.sources.service import Prefetched, SourceError

HOUR = 3600


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(coverage, "time", clock)
    return clock


class Polled:
    """The bench's one Application, as if it had nine neighbours."""

    def __init__(self, bench):
        controller, self.bench = bench.controller, bench
        self.shard, self.woken, self.meanwhile = controller.shard, [], None
        soon, in_turn = lambda app, hint: self.woken.append("soon"), lambda apps: self.woken.append("in turn")
        self.polls = polling.SharedPolls(self.shard, controller.live, controller.renders, soon, in_turn)
        bench.source.prefetch = self._prefetch

    async def _prefetch(self, request):
        renders = [await self.bench.source.render_if_quick(each) for each in request.requests]
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            await meanwhile()
        return Prefetched(renders=renders)

    async def round(self, push=None):
        """How it was woken, if at all."""
        self.woken.clear()
        self.result = await self.polls.run_round(repositories_of(self.bench.app), push or Push(poll=True))
        return self.woken


@pytest.fixture
async def polled(bench, monkeypatch):
    monkeypatch.setattr(coverage, "SHARED_FROM", 1)
    await deployed(bench, config_map())
    return Polled(bench)


async def test_a_small_installation_polls_for_itself(bench):
    await deployed(bench, config_map())
    verdict = await bench.refresh()
    assert not verdict.covered
    assert 180 <= verdict.poll_seconds <= 240


async def test_a_round_writes_only_a_new_revision_and_wakes_only_for_new_content(bench, polled):
    verdict, before = await bench.refresh(), bench.app
    assert verdict.covered
    assert HOUR <= verdict.poll_seconds <= HOUR * 4 / 3
    assert (await polled.round(), bench.app) == ([], before)
    assert 170 < polled.result.poll_seconds <= 180

    same = bench.source.commit(config_map())
    assert (await polled.round(), bench.status.sync.revision) == ([], same)
    assert await polled.round() == []

    bench.source.commit(config_map(data={"colour": "red"}))
    assert (await polled.round(), bench.status.sync.revision) == (["soon"], same)


async def lose_the_tree(bench):
    await views.withdraw(bench.controller.renders.store, bench.app)


async def touch_an_object(bench):
    bench.change(CONFIG_MAPS, "settings", {})
    reviewing = asyncio.create_task(bench.controller.live.watchlist.review_changes())
    await asyncio.sleep(0)
    reviewing.cancel()


async def edit_the_application(bench):
    bench.edit({"metadata": {"labels": {"team": "red"}}})


async def edit_the_project(bench):
    bench.plane.put(project("default", "*"))


@pytest.mark.parametrize("doubt", [lose_the_tree, touch_an_object, edit_the_application, edit_the_project])
async def test_doubt_takes_one_comparison(bench, polled, doubt):
    await doubt(bench)
    assert await polled.round() == ["in turn"]
    await bench.refresh()
    assert await polled.round() == []


async def test_a_source_that_fails_wakes_it_and_it_then_polls_for_itself(bench, polled):
    bench.source.commit("not YAML")
    assert await polled.round() == ["soon"]
    assert not (await bench.refresh()).covered
    assert (await polled.round(), polled.result.poll_seconds) == ([], 0)


@pytest.mark.parametrize(
    "annotation", [{names.PAUSED_UNTIL: "2099-01-01T00:00:00Z"}, {names.DEPENDS_ON: "absent"}]
)
async def test_one_that_waits_for_something_is_not_covered(bench, polled, annotation):
    bench.edit({"metadata": {"annotations": annotation}})
    assert not (await bench.refresh()).covered


async def test_one_that_monitors_orphans_is_not_covered_but_a_push_still_spares_it(bench, polled):
    bench.plane.put(project("default", "web", orphanedResources={}))
    assert not (await bench.refresh()).covered
    same = bench.source.commit(config_map())
    assert (await polled.round(Push(apps=["argocd/shop"])), bench.status.sync.revision) == ([], same)


async def test_a_round_never_takes_the_status_back(bench, polled):
    bench.source.commit(config_map())

    async def a_later_round():
        bench.source.commit(config_map())
        await polled.round()

    polled.meanwhile = a_later_round
    await polled.round()
    assert bench.status.sync.revision == bench.source.head


async def test_a_round_leaves_the_status_to_a_refresh_that_has_begun(bench, polled):
    before, polled.meanwhile = bench.status.sync.revision, bench.check
    bench.source.commit(config_map())
    assert await polled.round(Push(apps=["argocd/shop"])) == ["soon"]
    assert bench.status.sync.revision == before


async def test_a_renderer_that_does_not_answer_vouches_for_nothing(bench, polled):
    async def fail():
        raise SourceError("no renderer answered")

    polled.meanwhile = fail
    assert await polled.round() == ["soon"]


async def test_the_poll_of_a_retired_shard_sends_its_applications_on_and_ends(bench, polled):
    polled.shard.queue = "controller-7"
    assert (await polled.round(), polled.result.poll_seconds) == (["soon"], 0)


async def test_when_the_poll_stops_it_is_woken_and_polls_for_itself(bench, clock, polled, monkeypatch):
    monkeypatch.setattr(polling, "_WATCH_SECONDS", 0)
    asked = []
    supervising = asyncio.create_task(polled.polls.supervise(asked.append))

    async def after(seconds):
        clock.now += seconds
        for _ in range(3):
            await asyncio.sleep(0)
        return len(asked), polled.woken

    assert await after(0) == (1, [])
    assert await after(200) == (1, [])
    assert await after(20) == (2, [])
    assert await after(21) == (2, ["soon"])
    supervising.cancel()
    assert (await bench.refresh()).poll_seconds <= 240

    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=clock.monotonic, time=clock.monotonic))
    await polled.round()
    assert (await bench.refresh()).covered


def fleet(url, count):
    return [application(f"{url}-{number}", "default", url=f"https://{url}") for number in range(count)]


def test_a_large_repository_has_a_poll_of_its_own_and_the_others_share_one():
    covering, large, small = Coverage(HandFedPlane()), fleet("a", 10), fleet("b", 9) + fleet("c", 1)
    assert [covering.offer(app) for app in large + small] == [False] * 9 + [True] * 11
    assert sorted(covering.take_overdue()) == sorted([repositories_of(large[0]), OTHERS])
    assert covering.members(OTHERS) == [app_key(app) for app in small]

    covering.withdraw(app_key(large[0]))
    assert len(covering.members(OTHERS)) == 19
    assert covering.polled(repositories_of(large[0]), 0) == 0


def test_what_a_new_controller_has_not_compared_in_time_is_woken(clock):
    covering, apps = Coverage(HandFedPlane()), fleet("a", 10)
    for app in apps:
        covering.assume(app)
    clock.now += 200
    for app in apps[1:]:
        covering.confirm(app_key(app))
    clock.now += 41
    assert covering.take_lapsed() == [app_key(apps[0])]
    assert [covering.age(app_key(app)) for app in apps[:2]] == [None, 41]
    assert covering.take_lapsed() == []
    clock.now += 200
    assert covering.take_lapsed() == [app_key(app) for app in apps[1:]]


@pytest.mark.parametrize("interval", ["0", "soon"])
def test_without_an_interval_nothing_is_shared(interval):
    covering = Coverage(SimpleNamespace(settings=Settings({"timeout.reconciliation": interval})))
    assert not any(map(covering.offer, fleet("a", 10)))
    assert covering.take_overdue() == []
