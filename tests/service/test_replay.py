import csv
import json
from collections import defaultdict

import onnx
import pytest
from support.running import wait_for
from support.shop import CUTTING, LATHE, edgeopt, edgeopt_json, lathe_net, write_shop

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column
from edgeopt.service.replay.from_table import ColumnMap, read_log

# The lathe's formula stands in for a model of these mills: what is tested is the logs' handling.
MILL = """
[optimizer]
{pinned}
[recipes.mill]
process = "milling"
model = "net.onnx"
inputs = ["vc_m_min", "fz_mm", "ap_mm"]
outputs = ["ra_um", "force_n", "tool_life_min", "power_kw"]
ranges = {{ vc_m_min = [40, 150], fz_mm = [0.02, 0.25], ap_mm = [0.5, 2] }}
diameter_mm = 9.525
teeth = 2
ap_mm = 1
limits.force_n.max = 550
[machines.mill]
n_rpm = [1000, 7000]
f_mm_min = [50, 1600]
tools.1 = "mill"
"""
LOG = "ts,tool,n_rpm,f_mm_min\n" + "".join(f"{second},1,1100,90\n" for second in range(61))


@pytest.fixture
def replay_mill(tmp_path, pinned):
    def run(logs, *options):
        onnx.save(lathe_net(), tmp_path / "net.onnx")
        (config := tmp_path / "mill.toml").write_text(MILL.format(pinned=pinned))
        output = tmp_path / "advice.jsonl"
        summary = edgeopt_json(
            "replay", *logs, "-c", config, "--set=tool=1", "-o", output, *options
        )
        tables = [list(csv.DictReader(log.read_text("latin1").splitlines())) for log in logs]
        assert summary["rows"] == sum(any(row.values()) for table in tables for row in table)
        assert summary["refused"] == {} and summary["time_saved_percent"] > 0
        print(summary)
        answers = [json.loads(line) for line in output.read_text().splitlines()]
        for answer in answers:
            answer["cells"] = tables[answer["log"] - 1][answer["row"] - 2]
            if answer["status"] == "recommend":
                assert 40 - 1e-6 < answer["n_rpm"] * 3.14159265359 * 9.525 / 1000 < 150 + 1e-6
                assert 0.02 - 1e-9 < answer["f_mm_min"] / answer["n_rpm"] / 2 < 0.25 + 1e-9
        return answers

    return run


def overrides(answer):
    return answer["spindle_override_percent"], answer["feed_override_percent"]


def test_the_mori_seiki_logs(data, replay_mill):
    columns = {
        "ts": "Timestamp (s)",
        "n_rpm": "Spindle speed (RPM)",
        "f_mm_min": "Feed rate (mm/min)",
        "ap_mm": "Depth of Cut(mm)",
        "state": "Cut / No Cut",
    }
    answers = replay_mill(
        sorted((data / "mori_seiki_energy").glob("*.csv")),
        *(f"--column={name}={title}" for name, title in columns.items()),
        *("--state=Cut with Feed=cutting", "--state=*Rapid*=rapid", "--state=*=idle"),
        "--changes-only",
    )
    by_block = defaultdict(list)
    for answer in answers:
        if answer["status"] == "recommend":
            assert answer["cells"]["Cut / No Cut"] == "Cut with Feed"
            assert 0.5 <= float(answer["cells"]["Depth of Cut(mm)"]) <= 2
            by_block[answer["log"], answer["row"]].append(overrides(answer))
    long_cuts = [seen for seen in by_block.values() if len(seen) > 5]
    assert len(long_cuts) > 500 and all(len(set(seen[3:])) == 1 for seen in long_cuts)


def test_the_michigan_logs(data, replay_mill):
    """The feed is measured on the axes, with all its noise and corners."""
    answers = replay_mill(
        sorted((data / "umich_smart_mill").glob("experiment_*.csv")),
        *(f"--column=f_mm_min={axis}1_ActualVelocity:mm/s" for axis in "XYZ"),
        *("--column=n_rpm=S1_ActualVelocity:rev/s", "--column=state=Machining_Process"),
        *("--state=Layer*=cutting", "--state=*=rapid", "--period=0.1"),
    )
    advice = [answer for answer in answers if answer["status"] == "recommend"]
    assert all(answer["cells"]["Machining_Process"].startswith("Layer") for answer in advice)
    # Experiment 1 cuts all its layers at 6 mm/s.
    steady = [overrides(answer) for answer in advice if answer["log"] == 1]
    unsettled = [a for a in answers if a["log"] == 1 and "settled" in (a["detail"] or "")]
    assert len(steady) > 80 and len(set(steady)) == 1 and len(unsettled) < 10


def test_a_steady_cut_saves_what_its_target_gains(tmp_path, pinned):
    (log := tmp_path / "log.csv").write_text(LOG)
    summary = edgeopt_json("replay", log, "-c", write_shop(tmp_path, 1, pinned), "--machine=lathe1")
    assert (summary["rows"], summary["log_s"], summary["cutting_s"]) == (61, 60, 60)
    assert summary["saved"]["cutting_s"] == pytest.approx(60 * (1 - 90 / 135))


def test_a_log_is_published_and_our_history_of_it_replays(tmp_path, service, watcher):
    (log := tmp_path / "log.csv").write_text(LOG)
    config = "-c", tmp_path / "shop.toml"
    refusal = edgeopt("replay", log, *config, "--machine=lathe2", "--publish")
    assert refusal.returncode == 2 and '"auto"' in refusal.stderr
    watcher.send("lathe1/context", CUTTING | {"ap_mm": 0.7})
    sent = edgeopt_json("replay", log, *config, "--machine=lathe1", "--publish", "--speed=30")
    wait_for(lambda: service.sql("SELECT count(*) FROM telemetry") == [(sent["published"],)])
    live = watcher.ask(None, status="recommend")

    summary = edgeopt_json("replay", *config, "--machine=lathe1", "-o", tmp_path / "out")
    last = json.loads((tmp_path / "out").read_text().splitlines()[-1])
    assert summary["rows"] == 61 and last["predicted"] == live["predicted"]
    empty = edgeopt("replay", *config, "--machine=lathe1", "--until=2020-01-01")
    assert empty.returncode == 2 and "no telemetry" in empty.stderr


def gaps_s(tmp_path, times, title="ts"):
    rows = "".join(f"{time};1;1100;90,5\n" for time in times)
    (log := tmp_path / "log.csv").write_text(f"A title\n\nTime;TOOL;n_rpm;f_mm_min\n{rows}")
    events = read_log(log, LATHE, ColumnMap([Column.parse(f"{title}=time")], {}, {}))
    assert events[0].sample.fields == {"tool": "1", "n_rpm": 1100, "f_mm_min": 90.5}
    return [event.epoch_s - events[0].epoch_s for event in events]


@pytest.mark.parametrize(
    "times",
    [
        ["0", "2,0"],
        ["1767600002000", "1767600000000"],
        ["2026-01-05T08:00:00Z", "2026-01-05 09:00:02+01:00"],
        ["15.01.2026 08:00:00", "15.01.2026 08:00:02"],
        ["1/31/2026 11:59:59 PM", "2/1/2026 12:00:01 AM"],
        ["08:00:00", "08:00:02"],
    ],
)
def test_spellings_of_time(tmp_path, times):
    assert gaps_s(tmp_path, times) == [0, 2]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["01/02/2026 23:59:59", "02/02/2026 00:00:01"], "day first or month first"),
        (["0", "5", "2", "7"], "row 6 is out of order"),
        (["08:00:00", "noon-ish"], "row 5 is not a time"),
        (["46047,33333", "46047,33336"], "seconds or a spreadsheet's days"),
        (["0", ""], "row 5 has no time"),
    ],
)
def test_a_doubtful_time_names_its_cause(tmp_path, times, words):
    with pytest.raises(InputError, match=words):
        gaps_s(tmp_path, times)


def test_a_replay_takes_measured_wear_and_leaves_out_what_was_withdrawn(tmp_path, service, watcher):
    def last_replayed():
        watcher.ask(CUTTING, status="recommend")
        edgeopt_json("replay", "-c", tmp_path / "shop.toml", "--machine=lathe1", "-o", out)
        return json.loads(out.read_text().splitlines()[-1])

    def tell(count, **fields):
        watcher.send("lathe1/command", fields)
        wait_for(lambda: service.sql("SELECT count(*) FROM commands") == [(count,)])

    out = tmp_path / "out"
    before = last_replayed()
    tell(1, command="measure", ra_um=0.8, wear_mm=0.2, confirmed=True)
    measured = last_replayed()
    assert measured["wear_mm"] == pytest.approx(0.2, abs=0.01)
    assert measured["predicted"]["ra_um"] != before["predicted"]["ra_um"]
    tell(2, command="withdraw")
    after = last_replayed()
    assert after["wear_mm"] is None and after["predicted"] == before["predicted"]
