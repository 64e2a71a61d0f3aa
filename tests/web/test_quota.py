"""The limits on writes and failed logins, on a clock that is set."""

import time
from types import SimpleNamespace

import pytest
from support.running import wait_for
from werkzeug.exceptions import TooManyRequests

from edgeopt.web.quota import Quota


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=1_800_000_000)
    monkeypatch.setattr(time, "time", lambda: clock.now_s)
    return clock


def taken(quota, who, tries):
    for count in range(tries):
        try:
            quota.take(who)
        except TooManyRequests:
            return count
    return tries


def test_a_refusal_says_how_long_to_wait_and_does_not_lengthen_the_wait(clock):
    quota = Quota(3, "writes")
    assert taken(quota, "ana", 9) == 3
    clock.now_s += 45
    with pytest.raises(TooManyRequests, match=r"3 writes within a minute\. Try again in 15 s"):
        quota.take("ana")
    clock.now_s += 15
    assert taken(quota, "ana", 9) == 3


def test_a_try_that_is_given_back_frees_only_itself(clock):
    quota = Quota(3, "failed logins")
    assert taken(quota, "ana", 9) == 3
    quota.give_back("ana")
    assert taken(quota, "ana", 9) == 1
    clock.now_s += 60
    quota.give_back("ana")
    assert taken(quota, "ana", 9) == 3


def test_a_clock_that_is_set_back_shuts_nobody_out_for_long(clock):
    quota = Quota(3, "writes")
    assert taken(quota, "ana", 9) == 3
    clock.now_s -= 3600
    assert taken(quota, "ana", 9) == 3


def test_names_are_forgotten_after_their_minute(clock):
    quota = Quota(3, "failed logins")
    for number in range(5000):
        quota.take(f"name {number}")
    clock.now_s += 61

    def kept():
        taken(quota, "ana", 1)
        quota.give_back("ana")
        return sum(len(each) for each in vars(quota._counts).values() if isinstance(each, dict))

    wait_for(lambda: kept() < 5, 60)
