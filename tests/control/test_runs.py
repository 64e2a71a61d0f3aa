"""Where one part ends and the next begins, on controllers' lines as they really come."""

from datetime import datetime

import pytest

from edgeopt.control.runs import RunWatch

TICK_S = 0.1


def rapid(*lines):
    return [(line, "rapid") for line in lines for _ in range(3)]


def cut(*lines):
    return [(line, "cutting") for line in lines for _ in range(3)]


def stand(line, seconds, state="idle"):
    return [(line, state)] * round(seconds / TICK_S)


class Shop:
    """A step is a line and a state, or a dict that sets the program or the tool."""

    def __init__(self):
        self.watch, self.now_s, self.said = RunWatch(), 1e9, {"program": "part", "tool": None}

    def play(self, steps):
        """How many parts began."""
        begun = 0
        for step in steps:
            if isinstance(step, dict):
                self.said |= step
                continue
            self.now_s += TICK_S
            begun += self.watch.see(self.said["program"], *step, self.now_s, self.said["tool"])
        return begun


PLAIN = rapid(5, 6) + cut(*range(7, 60)) + rapid(60)
PROGRAMS = {
    "plain": PLAIN,
    "a feed hold and a tool change": (
        rapid(5, 6) + cut(7, 8) + stand(8, 40) + cut(8, 9) + stand(10, 8) + rapid(12) + cut(13)
    ),
    "single block": [s for line in range(5, 15) for s in cut(line) + stand(line, 6)][:-60],
    "a loop with its own rapid": rapid(5) + (rapid(8) + cut(9, 10, 11)) * 4 + rapid(14),
    "a loop that dwells": rapid(5) + (rapid(8) + cut(9, 10) + stand(11, 1)) * 4 + rapid(14),
    "a subprogram further down": (
        rapid(5, 6) + cut(80, 81) + rapid(8) + cut(80, 81) + stand(81, 8) + rapid(11) + cut(80, 81)
    ),
    "a subprogram at the top": (
        rapid(30, 31) + cut(32) + rapid(3) + cut(4) + rapid(34) + stand(35, 8) + rapid(3) + cut(4)
    )
    + rapid(38),
    "a first cut at the top": rapid(30) + (rapid(3) + cut(4, 5) + rapid(32)) * 3 + rapid(40),
    "N words that wrap in a cut": rapid(10, 20) + cut(30, 5000, 9990, 10, 20, 30, 400),
    "N words that wrap in a rapid": rapid(10, 20) + cut(30, 9980) + rapid(9990, 10, 20) + cut(90),
    "N words that begin again with each tool": [
        *({"tool": "1"}, *rapid(10, 20), *cut(30, 40, 50), *stand(60, 25)),
        *({"tool": "2"}, *rapid(10, 20), *cut(30, 40, 50, 60, 70)),
    ],
}


@pytest.mark.parametrize("stands_at", ["top", "end"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_part_is_one_whole_run(name, stands_at):
    shop, steps = Shop(), PROGRAMS[name]
    readings = [step for step in steps if isinstance(step, tuple)]
    between = stand(0 if stands_at == "top" else readings[-1][0], 3)
    shop.play(stand(0, 1))
    for _ in range(3):
        assert [shop.play(steps[:2]), shop.play(steps[2:] + between)] == [1, 0]
    runs = shop.watch.to_store()
    assert [run.is_whole for run in runs] == [True] * 3
    assert [r.ended_s - r.started_s for r in runs] == pytest.approx(
        [len(readings) * TICK_S] * 3, abs=1e-3
    )


def test_a_bar_feeder_never_stands_still():
    shop = Shop()
    assert shop.play(stand(0, 1) + PLAIN * 4) == 4
    assert [run.ended_s - run.started_s for run in shop.watch.ended] == pytest.approx(
        [len(PLAIN) * TICK_S] * 3, abs=1e-3
    )


@pytest.mark.parametrize("every", [7, 10, 13])
def test_slow_telemetry_meets_each_part_at_another_line(every):
    steps = stand(0, 3) + (PLAIN + stand(60, 7.3)) * 8
    watch = RunWatch()
    seen = list(enumerate(steps))[::every]
    assert sum(watch.see("part", *step, tick * TICK_S) for tick, step in seen) == 8


def test_a_source_with_no_line_tells_parts_by_its_stops_and_tools():
    part = [{"tool": "1"}, *cut(None), *stand(None, 6), *cut(None), *stand(None, 25)]
    part += [{"tool": "2"}, *rapid(None), *cut(None)]
    shop = Shop()
    assert shop.play(stand(None, 1) + (part + stand(None, 30)) * 3) == 3
    unloaded = [{"program": None}, *stand(None, 1), {"program": "part"}]
    assert shop.play((part + unloaded) * 2) == 2


def test_a_part_that_is_met_half_way_is_no_new_part():
    for before in ([], stand(39, 5)):
        shop = Shop()
        assert shop.play(before + cut(*range(40, 60)) + stand(60, 2)) == 0
        assert shop.play(PLAIN + stand(0, 2)) == 1
        assert [run.is_whole for run in shop.watch.to_store()] == [False, True]


def test_a_part_may_pass_unseen_in_a_silence():
    shop = Shop()
    shop.play(stand(0, 1) + PLAIN[:30])
    shop.now_s += 3600
    assert shop.play(PLAIN[40:] + stand(0, 1)) == 0
    shop.now_s += 3600
    assert shop.play(PLAIN + stand(0, 1)) == 1
    assert [run.is_whole for run in shop.watch.to_store()] == [False, False, True]


def test_a_reset_or_an_alarm_leaves_a_run_that_is_not_whole():
    shop, between = Shop(), stand(0, 2)
    shop.play(between + PLAIN[:60] + stand(24, 2, "alarm") + between)
    for steps in (PLAIN, PLAIN[:90], PLAIN):
        shop.play(steps + between)
    assert [run.is_whole for run in shop.watch.to_store()] == [False, True, False, True]


def test_a_first_run_that_was_broken_off_does_not_split_the_next_ones():
    shop, steps, between = Shop(), PROGRAMS["N words that begin again with each tool"], stand(0, 2)
    shop.play(between + steps[:10] + between)
    assert shop.play((steps + between) * 2) == 2


def test_a_program_that_was_shortened_is_whole_from_its_second_run():
    shop, between = Shop(), stand(0, 2)
    shop.play(between + PLAIN + between + (PLAIN[:90] + between) * 3)
    assert [run.is_whole for run in shop.watch.to_store()] == [True, False, True, True]


def test_a_subprogram_under_its_own_name_is_known_once_it_has_returned():
    call = [{"program": "O2000"}, *cut(2, 3), {"program": "O1000"}]
    part = [{"program": "O1000"}, *rapid(5), *call, *rapid(7), *call, *cut(9), *stand(0, 2)]
    shop = Shop()
    shop.play(stand(0, 1) + part)
    assert shop.play(part * 2) == 2
    runs = sorted(set(shop.watch.to_store()), key=lambda run: run.started_s)
    assert [(run.program, run.is_whole) for run in runs] == [
        ("O1000", True),
        ("O2000", False),
        ("O1000", True),
        ("O1000", True),
    ]


def test_two_pallets_take_turns():
    both = [{"program": "a"}, *PLAIN, {"program": "b"}, *PLAIN]
    assert Shop().play(stand(0, 1) + both * 2) == 4


def test_runs_that_arrive_together_keep_their_own_starts():
    watch = RunWatch()
    for program in "abc":
        watch.see(program, 5, "rapid", 1e9)
    assert len({round(run.started_s, 3) for run in watch.to_store()}) == 3


def test_nists_plate_with_its_feed_holds_is_one_part_each_time(data):
    """The log has a line for each change."""
    watch, said, begun = RunWatch(), {"Feed_Rate": "0", "Block_Number": "0"}, 0
    lines = (data / "programs" / "nist_plate.log").read_text().splitlines()
    changes = [line.split("|") for line in lines]
    first_s, last_s = (datetime.fromisoformat(changes[end][0]).timestamp() for end in (0, -1))
    for part in range(3):
        for stamp, key, value in changes:
            said[key] = value
            moves = said.get("Program_Status") == "ACTIVE" and float(said["Feed_Rate"]) > 0
            state = (
                "idle" if not moves else "rapid" if float(said["Feed_Rate"]) > 125 else "cutting"
            )
            at_s = datetime.fromisoformat(stamp).timestamp() + part * (last_s - first_s + 30)
            line, tool = int(said["Block_Number"]), said.get("Current_Tool")
            begun += watch.see("plate", line, state, at_s, tool)
    runs = watch.to_store()
    assert begun == 3 and [run.is_whole for run in runs] == [True] * 3
    assert [run.ended_s - run.started_s for run in runs] == pytest.approx(
        [last_s - first_s] * 3, 0.02
    )
