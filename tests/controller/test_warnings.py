"""A process's problems stand as a condition on the Applications that rely on it."""

import asyncio

import pytest

from harness.manifests import config_map
from tests.support.caches import until
from tests.support.tenants import HandFedPlane
from tideward.errors import TidewardError
from tideward.model.conditions import with_condition
from tideward.objects import name_of
from tideward.reconcile import applications
from tideward.tasks import cancel_all

WARNING = "The status may be out of date: it is down"


class Publishing:
    """Writes go to a hand-fed plane, and are listed in `written`."""

    def __init__(self):
        self.plane = HandFedPlane(*({"kind": "Application", "metadata": {"name": name}} for name in "ab"))
        self.problems, self.ours, self.refused, self.written = ["it is down"], {"a"}, set(), []
        self.looks = self.asked = 0

    def find_problems(self):
        self.looks += 1
        return self.problems

    def relies(self, app):
        self.asked += 1
        return name_of(app) in self.ours

    async def write(self, app, kind, message):
        if name_of(app) in self.refused:
            raise TidewardError("refused")
        self.written.append((name_of(app), message))
        self.plane.put(with_condition(app, kind, message, "2026-01-01T00:00:00Z"))

    async def settled(self):
        looks = self.looks
        await until(lambda: self.looks > looks + 2)
        written, self.written = self.written, []
        return written


@pytest.fixture
async def publishing(monkeypatch):
    made = Publishing()
    monkeypatch.setattr(applications, "_LOOK_SECONDS", 0.001)
    monkeypatch.setattr(applications.Applications, "set_condition", staticmethod(made.write))
    loop = applications.publish_warnings(made.plane, "ControllerWarning", made.find_problems, made.relies)
    task = asyncio.create_task(loop)
    assert await made.settled() == [("a", WARNING)]
    yield made
    await cancel_all([task])


async def test_a_warning_that_stands_takes_no_pass_over_the_fleet(publishing):
    asked = publishing.asked
    assert await publishing.settled() == []
    assert publishing.asked == asked


async def test_an_application_that_settings_move_here_gets_the_warning(publishing):
    publishing.ours.add("b")
    publishing.plane.put(config_map("argocd-cmd-params-cm", {"controller.shards": "1"}))
    assert await publishing.settled() == [("b", WARNING)]


async def test_a_write_that_fails_is_tried_again(publishing):
    publishing.problems, publishing.refused = [], {"a"}
    assert await publishing.settled() == []
    publishing.refused = set()
    assert await publishing.settled() == [("a", "")]
