import json
from pathlib import Path

import pytest
from support.wire import MTCONNECT_CUT, Agent, example

CURRENT, SAMPLE = "MTConnect/Current/L1", "MTConnect/Sample/L1"


@pytest.fixture(params=[1, 2])
def agent(request):
    return Agent(request.param)


@pytest.fixture
def run(offline):
    return offline(example("mtconnect"))


def outcome(run):
    answer = run.answer()
    return answer["reason"] or (answer["n_rpm"], answer["f_mm_min"])


@pytest.mark.parametrize("version", [1, 2])
def test_what_a_real_agent_sent(run, version):
    """cppagent 2.7.0.9, fed by a made-up adapter that drops out at 33 s. It is killed at 53 s."""
    lines = (Path(__file__).parent / "recorded" / f"cppagent-json{version}.jsonl").read_text()
    messages, seen = [json.loads(line) for line in lines.splitlines()], {}
    for second in (1, 9, 19, 25, 36, 42, 48, 55, 59):
        while messages[0]["at_s"] < second:
            at_s, topic, payload = messages.pop(0).values()
            run.wait(at_s - run.elapsed_s)
            run.send(payload.encode() if isinstance(payload, str) else payload, topic)
        run.wait(second - run.elapsed_s)
        seen[second] = outcome(run)
    assert seen[1] == seen[9] == seen[19] == (990, 99) and seen[25][1] == 132
    assert seen[36] == seen[42] == seen[55] == "stale"
    assert isinstance(seen[48], tuple) and isinstance(seen[59], tuple) and not run.rows("rejected")


def test_a_steady_cut_is_fresh_and_a_silent_agent_is_not(run, agent):
    run.send(agent.document(MTCONNECT_CUT), CURRENT)
    run.wait(14)
    assert outcome(run) == (990, 99)
    run.wait(1.5)
    assert outcome(run) == "stale"
    run.send(agent.document({}), SAMPLE)
    assert outcome(run) == (990, 99)
    assert [row["f_mm_min"] for row in run.rows("telemetry")] == [90, 90]


def test_changes_apply_by_sequence(run, agent):
    run.send(old := agent.document(MTCONNECT_CUT), CURRENT)
    run.wait(1)
    run.send(agent.document([("f", 0.2), ("f", 9), ("f", 1.75)]), SAMPLE)
    run.send(old, CURRENT)
    assert outcome(run)[1] == 115.5
    for change in ({"f": 200}, {"f": 0}, {"f": 1.5, "ex": "FEED_HOLD"}):
        run.send(agent.document(change), SAMPLE)
        assert outcome(run) == "not_cutting"


@pytest.mark.parametrize("item", ["n", "f", "so", "fo", "ex", "t"])
def test_unavailable_is_neither_zero_nor_the_last_value(run, agent, item):
    run.send(agent.document(MTCONNECT_CUT | {"s": "UNAVAILABLE", "ro": "UNAVAILABLE"}), CURRENT)
    assert outcome(run) == (990, 99)
    run.send(agent.document({item: "UNAVAILABLE"}), SAMPLE)
    run.wait(2)
    assert outcome(run) == "missing_input" and "UNAVAILABLE" in run.answer()["detail"]


def test_a_restarted_agent_starts_from_nothing(run, agent):
    run.send(agent.document(MTCONNECT_CUT), CURRENT)
    restarted = Agent(agent.version, instance=18)
    run.send(restarted.document({"n": 1100, "f": 1.5, "t": 1}), SAMPLE)
    assert outcome(run) == "missing_input"
    run.send(restarted.document(MTCONNECT_CUT), CURRENT)
    run.wait(1)
    assert outcome(run) == (990, 99)


@pytest.mark.parametrize("missed", [0, 1])
def test_a_retained_document_is_not_the_present(run, agent, missed):
    run.send(agent.document(MTCONNECT_CUT), CURRENT, retained=True)
    run.wait(1)
    assert (outcome(run), run.rows("telemetry")) == ("stale", [])
    agent.sequence += missed
    run.send(agent.document({"f": 1.5}), SAMPLE)
    assert outcome(run) == ("missing_input" if missed else (990, 99))


def test_several_spindles_need_a_choice(offline, run, agent):
    document = agent.document(MTCONNECT_CUT | {"n2": 40})
    run.send(document, CURRENT)
    assert 'source.fields.n_rpm to "n" or "n2"' in run.answer()["detail"]
    chosen = offline(example("mtconnect") + "fields.n_rpm = 'n'\nfields.f_mm_min = 'f'")
    chosen.send(document, CURRENT)
    assert outcome(chosen) == (990, 99)


def test_an_adapter_with_other_units_and_a_printer_with_no_lists(offline):
    run = offline(example("mtconnect") + "fields.f_mm_min.unit = 'mm/min'")
    document = Agent().document(MTCONNECT_CUT | {"f": 90})
    streams = document["MTConnectStreams"]["Streams"]
    [streams["DeviceStream"]] = streams["DeviceStream"]
    run.send(document, CURRENT)
    assert outcome(run) == (990, 99)
