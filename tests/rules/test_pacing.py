"""A fleet is woken no faster than it answers."""

import asyncio

from tests.support.tenants import HandFedPlane, application
from workers.pacing import UNANSWERED, Pacer

APPS = [application(f"app-{number}", "default") for number in range(UNANSWERED + 3)]


def start(patience):
    plane, woken = HandFedPlane(*APPS), asyncio.Queue()
    pacer = Pacer(plane.applications, patience=patience)
    for app in APPS:
        pacer.add(app)
    return (
        plane,
        pacer,
        woken,
        asyncio.create_task(pacer.run(lambda app: woken.put_nowait(app["metadata"]["name"]))),
    )


async def test_the_next_is_woken_when_one_has_been_written():
    plane, pacer, woken, running = start(patience=600)
    assert [await woken.get() for _ in range(UNANSWERED)] == [f"app-{n}" for n in range(UNANSWERED)]
    await asyncio.wait([running], timeout=0.3)
    assert woken.empty()
    pacer.discard(APPS[UNANSWERED])
    plane.put(APPS[0])
    assert await asyncio.wait_for(woken.get(), 10) == f"app-{UNANSWERED + 1}"
    running.cancel()


async def test_those_that_never_answer_do_not_stop_the_rest():
    _, _, woken, running = start(patience=0.4)
    assert len({await asyncio.wait_for(woken.get(), 10) for _ in APPS}) == len(APPS)
    running.cancel()
