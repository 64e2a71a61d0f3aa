"""Each answer's reason: that it is true, and the same on the page, in `explain` and on the wire."""

import ast
import inspect
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from typing import get_args

import pytest
from playwright.sync_api import expect
from support import lathe_rules, shop
from support.history import write
from support.watched import Watched
from support.web import PHONE, client_of, served, stand_in, visiting

from edgeopt.cli.demo.setup import POCKET_MILL, pocket_program, train_models, write_config
from edgeopt.cli.records import explain
from edgeopt.control.ahead import adviser, window
from edgeopt.control.load_watch import Alarms
from edgeopt.control.orders import Orders
from edgeopt.control.reactions import Reactions
from edgeopt.control.reading import Readback
from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.hold import Hold, HoldReason
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import AdviceBasis, OverrideBounds, ProtectiveOverride
from edgeopt.cutting.recommendation import recommendation
from edgeopt.cutting.space import ONE_SPEED, bounds_of
from edgeopt.history import answers
from edgeopt.plan import load_limits, proof
from edgeopt.plan.engagements import Kind
from edgeopt.search.planner import Planner
from edgeopt.service import rerun
from edgeopt.service.config.loader import load_config
from edgeopt.service.programs.tracks import read_track
from edgeopt.sim.passes import PassMachine
from edgeopt.sim.physics import PLANTS
from edgeopt.sim.pocket import FORCE_LIMIT_N, PocketMill
from edgeopt.web.views.reasons import why
from edgeopt.web.views.units import INCH, METRIC

pytest_plugins = ["support.web"]

_FENCE = "(EDGEOPT OFF)\n{}\n(EDGEOPT ON)"
_HARD_FROM_S, _HARD_UNTIL_S = 30, 34


class Demo:
    """The demo's lathe meets a hard spot, and its mill cuts one level of the pocket."""

    def __init__(self, folder, pinned):
        train_models(folder, print)
        path = write_config(folder, 1883, pocket=True)
        path.write_text(path.read_text().replace("[optimizer]", f"[optimizer]\n{pinned}"))
        self.config = config = load_config(path)
        text, job = pocket_program().read_text(), pocket_program().with_suffix(".nc.toml")
        second_level = text[text.index("(ROUGH TO Z-12)") : text.index("(FINISH THE WALL)")]
        text = text.replace(second_level, "")
        self.lines = text.replace("G1 X42.\nG3 X44.", _FENCE.format("G1 X42.") + "\nG3 X44.")
        (program := folder / pocket_program().name).write_text(self.lines)
        (folder / job.name).write_text(job.read_text())
        track, lathe = read_track(config, POCKET_MILL, program), PassMachine(PLANTS["lathe1"], 1)
        with Planner(config.machines.values(), config.models, config.device_choice) as planner:
            self.mill = Watched(config, POCKET_MILL, PocketMill(self.lines, 1), planner, track)
            self.mill.shop.run()
            self.lathe = Watched(config, "lathe1", lathe, planner)
            for until_s, lathe.hardness in ((_HARD_FROM_S, 1), (_HARD_UNTIL_S, 1.6), (45, 1)):
                self.lathe.shop.run(until_s)
        write(config.store, self.mill.changes + self.lathe.changes)

    def line_of(self, text):
        return self.lines[: self.lines.index(text)].count("\n") + 1

    def cutting(self, first, last):
        """The mill's advice while the tool is between the lines that hold these texts."""
        lines, line = range(self.line_of(first), self.line_of(last)), self.mill.mill.path.line
        found = [each.message for each in self.mill.seen if line[each.step] in lines]
        return [message for message in found if not message["reason"]]

    @property
    def overloaded(self):
        return [each for each in self.lathe.seen if each.message["phase"] == "overload"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory, pinned):
    return Demo(tmp_path_factory.mktemp("reasons"), pinned)


def explained(demo, message, capsys, *, as_json=True):
    capsys.readouterr()
    explain(message["id"], demo.config.path, as_json)
    said = capsys.readouterr().out
    return json.loads(said)["why"] if as_json else said


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(rerun, "rerun", lambda case: None)


WORK = [
    ("G3 X0. Y2.7 Z-2.1", "G3 X0. Y2.7 Z-6", "ramp", "A ramp or helix is not sped up"),
    ("G1 X-42.\nG3 X-44. Y22.", "G3 X-42. Y-24.", "finish", "Finishing is not sped up"),
    ("(EDGEOPT OFF)", "(EDGEOPT ON)", "fenced", "under EDGEOPT OFF"),
    ("G98 G81", "G80\nG0 Z30", "plunge", "Drilling is not sped up"),
]


@pytest.mark.parametrize(("first", "last", "key", "words"), WORK)
def test_the_kind_of_work_is_named(demo, capsys, first, last, key, words):
    messages = demo.cutting(first, last)
    keys = Counter(key for message in messages for key in message["binding"])
    assert keys[key] >= len(messages) / 2 > 0 and not any("limits." in each for each in keys)
    message = next(each for each in messages if each["binding"] == [key])
    assert message["feed_override_percent"] <= message["spindle_override_percent"]
    assert words in explained(demo, message, capsys, as_json=False)


def test_the_force_is_blamed_only_where_the_simulated_tool_nears_it(demo):
    forces_n, seen = demo.mill.mill.peak_force_n(), demo.mill.seen
    ahead, here = [], []
    for each, later in zip(seen, seen[6:], strict=False):
        if each.message["binding"] == ["limits.peak_force_n.max"]:
            here.append(forces_n[each.step : each.step + 8].max())
        elif each.message["binding"] == ["limits.peak_force_n.max", "look_ahead"]:
            ahead.append(forces_n[each.step : later.step + 1].max())
    for found in (here, ahead):
        assert sum(force_n > FORCE_LIMIT_N / 2 for force_n in found) > 0.8 * len(found) > 10


def test_the_page_explain_and_the_answer_agree_over_a_whole_part(demo, capsys, no_search):
    """Each change of the reason is checked, and the others are the same answer again."""
    changes, last = [], None
    for _, _, message in demo.mill.seen + demo.lathe.seen:
        if last != (last := [message[key] for key in ("binding", "target_binding", "reason")]):
            changes.append(message)
    service, sentences = stand_in(demo.config), {}
    with client_of(service) as client:
        for message in changes:
            page = client.get(f"/recommendations/{message['id']}").text
            shown = re.search(r'id="reason"[^>]*>(.*?)</p>', page)[1].replace("&#39;", "'")
            key = message["machine"], *message["binding"], "at", *message["target_binding"]
            if (*key, shown) not in sentences:
                sentences[*key, shown] = explained(demo, message, capsys)
            assert shown == sentences[*key, shown]
            assert _kinds_in(shown) == _kinds_in(why(message))
    assert len(sentences) > 12


def _kinds_in(sentence):
    return re.findall(r"not sped up|stops us|reaches next|in steps|at a time|Overload", sentence)


def test_the_lathe_reaches_its_target_in_seconds_and_stays_within_its_limits(demo):
    for at_s, _, message in demo.lathe.seen:
        if 10 < at_s < _HARD_FROM_S:
            assert message["f_mm_min"] == pytest.approx(message["target"]["f_mm_min"], rel=0.01)
            assert message["predicted"]["ra_um"]["upper"] <= PLANTS["lathe1"].limits["ra_um"]
            assert "roughness" in why(message) and "steps" not in why(message)


def test_an_overload_tells_its_load_its_threshold_and_its_end(demo):
    first, last = demo.overloaded[0], demo.overloaded[-1]
    over = first.message["overload"]
    assert over["load"] > over["threshold"] == PLANTS["lathe1"].limits[over["signal"]]
    was_over_s = next(
        each.at_s
        for each in demo.overloaded
        if each.message["overload"] == last.message["overload"]
    )
    ended_s = next(each.at_s for each in demo.lathe.seen if each.at_s > last.at_s)
    assert ended_s - was_over_s == pytest.approx(over["recover_s"], abs=0.3)


def advice(binding):
    problem = shop.problem(shop.motion(), limits={"mrr_cm3_min": (5, 50)})
    blank = recommendation(problem.machine, "1", Hold("stale", ""), "", "")
    point = {"n_rpm": 1000, "f_mm_min": 100}
    message = blank | point | {"reason": None, "engine": "fused", "phase": "cut"}
    target = {name: 2 * value for name, value in point.items()}
    return message | {"binding": binding, "target_binding": [], "target": target}, problem


def names_given_by(*modules):
    """The last word of each call that lowers a feed, and each list that is a `binding`."""
    for node in (node for each in modules for node in ast.walk(ast.parse(inspect.getsource(each)))):
        is_lowering = getattr(getattr(node, "func", None), "attr", "") in (
            "held_to",
            "lower",
            "key",
            "cap",
        )
        parts = node.args[-1:] if is_lowering else node.elts if isinstance(node, ast.List) else ()
        for part in (each for whole in parts for each in ast.walk(whole)):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield part.value


@pytest.mark.parametrize("units", [METRIC, INCH])
def test_each_name_and_each_hold_has_its_own_sentence(units):
    problem = replace(advice([])[1], ahead=OverrideBounds(100, 100, 100))
    bounds = bounds_of(Cuts.of([problem], shop.MODEL.predict)).keys
    names = {key.replace("{}", side) for key in bounds for side in ("min", "max")}
    names = {key for key in names if not key.startswith("limits.")} - {ONE_SPEED}
    names |= set(lathe_rules.excesses(problem, 1100, 90))
    names |= {"coverage", "spindle_curve", "avoid_rpm", "chatter", "objective", "feed_trial"}
    names |= {*names_given_by(adviser, window, proof, load_limits), "as_programmed"}
    no_ceiling = Kind.RAPID, Kind.NEAR_STOCK, Kind.CUT
    names |= {kind.name.lower() for kind in Kind if kind not in no_ceiling}
    assert {"teaching", "program_end", "original_force", "passage", "adaptive.target"} < names
    messages = [advice([name])[0] for name in names] + [advice([])[0]]
    for reason in get_args(HoldReason):
        messages.append(recommendation(problem.machine, "1", Hold(reason, ""), "", ""))
    for known in (problem, None):
        sentences = {why(message, known, units) for message in messages}
        assert len(sentences) == len(messages)
        assert [each for each in sentences if not re.fullmatch(r"[A-Z][^_]{5,}\.", each)] == []
        assert not (units.is_inch and any(re.search(r"\d (mm|kW|N)\b", s) for s in sentences))


@pytest.mark.parametrize(
    ("units", "load", "depth"),
    [
        (METRIC, "7.457 kW, over its threshold of 6 kW", "ap_mm is 25.4"),
        (INCH, "10 hp, over its threshold of 8.046 hp", "ap_in is 1"),
    ],
)
def test_each_protective_override_has_its_own_sentence(units, load, depth):
    problem = shop.problem(shop.motion(), limits={"power_kw": (0, 6)})
    machine, motion, knobs = problem.machine, problem.motion, Overrides(100, 100)
    overloaded, stuck, orders = Reactions(Alarms()), Reactions(Alarms()), Orders()
    overloaded.overload.see(machine, problem.recipe, {"power_kw": 7.457}, knobs, False, 50, 0)
    stuck.pair = SimpleNamespace(stuck=0, undo=knobs, is_undoing=lambda now_s: True)
    orders.back_off(machine, "1", motion, 0)
    too_deep = SimpleNamespace(cut=((("ap_mm", 25.4),), 1))
    overrides = [
        *(
            each.answer(machine, motion, Readback(1, 1, False, False), 0)
            for each in (overloaded, stuck)
        ),
        adviser._retreat(machine, motion, knobs, knobs, too_deep),
        adviser._without_feed_override(machine, motion, knobs),
        orders.protective("1"),
    ]
    assert all(isinstance(each, ProtectiveOverride) for each in overrides)
    said = [why(recommendation(machine, "1", each, "", ""), None, units) for each in overrides]
    assert len(set(said)) == len(said) and not any("metric" in each for each in said)
    assert load in said[0] and "for 2 s" in said[0] and depth in said[2]


def test_a_search_under_a_plans_feed_names_the_plans_reason(planner):
    basis = AdviceBasis("program", binding=["finish"])
    problem = replace(shop.problem(shop.motion()), ahead=OverrideBounds(100, 100, 100), basis=basis)
    [answer] = planner.answer([problem])
    assert answer.binding == answer.target_binding == ["finish"]


def moments_of(demo):
    """Each with the words that it must show."""
    finishing, drilling = (demo.cutting(*WORK[place][:2])[2] for place in (1, 3))
    stepping = next(each.message for each in demo.lathe.seen if each.message["target"])
    return {
        "finishing": (finishing, "Finishing is not sped up"),
        "drilling": (drilling, "Drilling is not sped up"),
        "stepping": (stepping, "the roughness Ra limit"),
        "overload": (demo.overloaded[0].message, "Overload: the power reached"),
    }


def stopped_at(demo, message, folder, monkeypatch, units="mm"):
    """The service as it was just after this answer."""
    service = stand_in(demo.config, folder, units=units)
    with closing(sqlite3.connect(service.config.store)) as history, history:
        history.execute("DELETE FROM recommendations WHERE ts > ?", [message["ts"]])
    at_s = answers.epoch_s(message["ts"])
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: at_s))
    return service


@pytest.mark.parametrize("moment", ["finishing", "drilling", "stepping", "overload"])
def test_a_browser_shows_what_explain_says(
    demo, browser, tmp_path, monkeypatch, capsys, no_search, moment
):
    message, words = moments_of(demo)[moment]
    sentence = explained(demo, message, capsys)
    assert words in sentence
    with (
        served(stopped_at(demo, message, tmp_path, monkeypatch)) as address,
        visiting(browser, address, PHONE) as page,
    ):
        for path in (f"machines/{message['machine']}", f"recommendations/{message['id']}"):
            page.goto(f"{address.rstrip('/')}/{path}")
            expect(page.locator("#why, #reason")).to_contain_text(sentence)
            expect(page.locator("main")).not_to_contain_text("no process window")
