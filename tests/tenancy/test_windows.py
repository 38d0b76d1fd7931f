"""Sync windows. 10 March 2031 is a Monday."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.tenants import application
from tideward.tenancy.windows import applies, decide


def at(hour, minute=0, day=10):
    return datetime(2031, 3, day, hour, minute, tzinfo=UTC)


def window(kind, schedule="0 9 * * *", duration="2h", **fields):
    return {"kind": kind, "schedule": schedule, "duration": duration, **fields}


@pytest.mark.parametrize(
    ("windows", "hour", "automated", "manual"),
    [
        ([], 10, True, True),
        ([window("deny")], 10, False, False),
        ([window("deny")], 12, True, True),
        ([window("deny", manualSync=True)], 10, False, True),
        ([window("deny", manualSync=True), window("deny")], 10, False, False),
        ([window("allow", "0 20 * * *"), window("deny", manualSync=True)], 10, False, False),
        ([window("allow"), window("deny")], 10, False, False),
        ([window("allow"), window("allow", "0 20 * * *")], 10, True, True),
        ([window("allow")], 12, False, False),
        ([window("allow", manualSync=True)], 12, False, True),
        ([window("allow", manualSync=True), window("allow")], 12, False, False),
        ([window("allow", timeZone="Asia/Tokyo")], 1, True, True),
        ([window("allow", "0 22 * * SUN", "12h")], 9, True, True),
        ([window("allow", "0 9 1 * 1")], 10, True, True),
        ([window("allow", "0 9 */2 * 1")], 10, True, True),
        ([window("allow", "0 9 ? * 2")], 10, False, False),
    ],
)
def test_decision(windows, hour, automated, manual):
    assert decide(windows, manual=False, at=at(hour)).allowed is automated
    assert decide(windows, manual=True, at=at(hour)).allowed is manual


def test_the_next_change_skips_edges_that_change_nothing():
    windows = [window("allow", duration="8h"), window("deny", "0 8 * * *", "4h")]
    closed = decide(windows, manual=False, at=at(7))
    assert (closed.allowed, closed.next_change) == (False, at(12))
    assert closed.message == "Sync operation blocked by sync window until 2031-03-10T12:00:00Z"
    assert not decide(windows, manual=False, at=at(12) - timedelta(microseconds=1)).allowed
    opened = decide(windows, manual=False, at=at(12))
    assert (opened.allowed, opened.next_change) == (True, at(17))


def test_a_window_opens_by_local_time_after_the_clocks_change():
    windows = [window("allow", timeZone="America/New_York")]
    assert decide(windows, manual=False, at=at(20, day=8)).next_change == at(13, day=9)


def test_a_window_that_never_closes_promises_no_time():
    decision = decide([window("deny", "* * * * *", "1h")], manual=False, at=at(9))
    assert decision.message == "Sync operation blocked by sync window"
    assert decision.next_change > at(10)


@pytest.mark.parametrize(
    ("overrun", "started", "allowed"), [(True, 10, True), (False, 10, False), (True, 8, False)]
)
def test_overrun(overrun, started, allowed):
    windows = [window("allow", syncOverrun=overrun)]
    assert decide(windows, manual=False, at=at(12), started_at=at(started)).allowed is allowed


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"schedule": "@daily"}, "five fields"),
        ({"schedule": "0 25 * * *"}, "bad hour"),
        ({"duration": "1d"}, "not a duration"),
        ({"timeZone": "Europe/Atlantis"}, "not an IANA name"),
        ({"kind": "Deny"}, "neither allow nor deny"),
    ],
)
def test_a_malformed_window_blocks_every_sync(fields, cause):
    decision = decide([window("deny", manualSync=True) | fields], manual=True, at=at(20))
    assert not decision.allowed
    assert cause in decision.message


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ({}, False),
        ({"applications": ["sh*"]}, True),
        ({"applications": ["x"], "namespaces": ["web"]}, True),
        ({"applications": ["x"], "namespaces": ["web"], "andOperator": True}, False),
        ({"clusters": ["https://kubernetes.*"], "namespaces": ["web"], "andOperator": True}, True),
    ],
)
def test_which_windows_apply(selectors, expected):
    assert applies(selectors, application("shop", "a")) is expected
