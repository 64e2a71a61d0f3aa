"""Each machine is due once an interval, and never many at once."""

from collections import defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest

from edgeopt.service import scheduler


@pytest.mark.parametrize("count", [1, 7, 100])
def test_slices_are_spread_over_the_interval(monkeypatch, count):
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(scheduler, "time", clock)
    turns, names, served = scheduler.Scheduler(), [f"m{n}" for n in range(count)], defaultdict(list)
    while clock.now_s < 9.99:
        due = turns.next_slice(names, 2)
        assert len(due) <= 10
        for name in due:
            served[name].append(clock.now_s)
        assert turns.idle_s() > 0 and not turns.next_slice(names, 2)
        clock.now_s += turns.idle_s() + 1e-6
    for name in names:
        assert [b - a for a, b in pairwise(served[name])] == pytest.approx([2] * 4, abs=1e-3)
