"""Controllers' logs: their clocks, tool names and units."""

from datetime import UTC, datetime, timedelta
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shop import LATHE

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column
from edgeopt.service.replay.from_table import ColumnMap, read_log
from edgeopt.service.replay.times import epoch_times_s

HEADER = "ts,tool,n_rpm,f_mm_min\n"


@pytest.fixture
def read(tmp_path):
    def events(text, *columns, states=(), **how):
        (log := tmp_path / "log.csv").write_text(text)
        how = ColumnMap([*map(Column.parse, columns)], dict(states), {}, **how)
        return read_log(log, LATHE, how)

    return events


def elapsed_s(events):
    return [round(event.epoch_s - events[0].epoch_s, 3) for event in events]


@pytest.mark.parametrize(
    "times",
    [
        "12:01.0|12:04.0",
        "59:58.5|00:01.5",
        "75:59.0|76:02.0",
        "23:59:59|00:00:02",
        "00:00:02|23:59:59",
        "11:59:59 PM|12:00:02 AM",
        "25:59:59|26:00:02",
        "04.04.2026 08:00:00|04.04.2026 08:00:03",
    ],
)
def test_three_seconds(read, times):
    rows = "".join(f"{time},1,1100,90\n" for time in times.split("|"))
    assert elapsed_s(read(HEADER + rows)) == [0, 3]


@given(st.integers(0, 86399), st.lists(st.integers(1, 20000), min_size=1), st.booleans())
def test_a_clock_with_no_date_runs_on_through_any_midnight(start_s, gaps_s, is_newest_first):
    truth = list(accumulate(gaps_s, initial=start_s))[:: -1 if is_newest_first else 1]
    texts = [f"{datetime(2026, 1, 1) + timedelta(seconds=s):%H:%M:%S}" for s in truth]
    times = epoch_times_s(dict(enumerate(texts)), None)
    assert [time - times[0] for time in times.values()] == [s - truth[0] for s in truth]


@pytest.mark.parametrize("spelling", ["04.03.2026 {}", "Wed 04/03/26 {}", "{} 4-3-2026"])
def test_a_log_of_one_doubtful_day(read, spelling):
    log = HEADER + "".join(f"{spelling.format(f'08:00:0{s}')},1,1100,90\n" for s in range(3))
    with pytest.raises(InputError, match="--day-first or --month-first"):
        read(log)
    for day_first, month, day in ((True, 3, 4), (False, 4, 3)):
        expected = datetime(2026, month, day, 8, tzinfo=UTC).timestamp()
        assert read(log, day_first=day_first)[0].epoch_s == expected


def test_a_date_and_a_time_in_two_columns(read):
    log = "Day,Time,tool,n_rpm,f_mm_min\n2026-03-04,17:00,1,900,90\n2026-03-05,08:00,1,900,90\n"
    assert elapsed_s(read(log, "ts=Day+Time")) == [0, 15 * 3600]


@pytest.mark.parametrize(
    ("cell", "tool"), [("0101", "0101"), ("'02", "02"), ("1E1", "1E1"), ("2.0", "2"), ("T1", "T1")]
)
def test_a_tool_keeps_its_name(read, cell, tool):
    assert read(f"{HEADER}0,{cell},1100,90\n")[0].sample.fields["tool"] == tool


@pytest.mark.parametrize("text", ["01", "1"])
def test_a_numbered_state(read, text):
    [event] = read("state," + HEADER + "01,0,1,1100,90\n", states={text: "rapid"})
    assert event.sample.fields["state"] == "rapid"


def test_a_row_of_units_counts_for_each_axis(read):
    log = "Time,tool,S,X,Y\nms,-,rev/s,mm/s,m/min\n0,1,20,3,0.24\n500,1,20,3,0.24\n"
    events = read(log, "ts=Time", "n_rpm=S", "f_mm_min=X", "f_mm_min=Y")
    assert elapsed_s(events) == [0, 0.5] and events[0].row == 3
    assert events[0].sample.fields == {"tool": "1", "n_rpm": 1200, "f_mm_min": 300}
