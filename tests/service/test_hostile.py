"""A share of benchmarks/hostile.py: no true cut stays past a limit that its program keeps."""

import hostile
import pytest

from edgeopt.control.overload import Overload


@pytest.fixture(scope="module")
def planner(choice):
    with hostile.open_planner(choice) as opened:
        yield opened


@pytest.mark.parametrize(
    "first",
    [
        0,
        pytest.param(1250, id="a new block during a slight overload"),
        pytest.param(3250, id="the feed override is switched off during a hold"),
        pytest.param(4150, id="and during an overload"),
        pytest.param(4700, id="a hold is lost during a stall"),
        pytest.param(9550, id="a feed override that never worked"),
    ],
)
def test_no_run_is_harmed(planner, first):
    harmed, _ = hostile.score(planner, range(first, first + hostile.FLEET))
    assert harmed == {}


def test_the_judge_sees_a_service_that_ignores_measured_loads(planner, monkeypatch):
    monkeypatch.setattr(Overload, "see", lambda *_: False)
    monkeypatch.setattr("edgeopt.service.cycle.correct_by_loads", lambda problems, **_: problems)
    harmed, _ = hostile.score(planner, range(50))
    assert len(harmed) >= 3
