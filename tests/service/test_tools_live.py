"""Tools in the configuration and in the decision loop."""

import json

import pytest
from support.offline import EPOCH_S
from support.shop import edgeopt, edgeopt_json
from support.tools import SHOP, means

from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.cutting.problem import pose
from edgeopt.errors import InputError
from edgeopt.history.store.rows import Row
from edgeopt.plan.inference import Inference
from edgeopt.plan.track import Block, Kind
from edgeopt.search.planner import Planner
from edgeopt.service.cases import problem_of, setups_of
from edgeopt.service.config.loader import build_config, load_config
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet, Stored
from edgeopt.service.ingest.decoder import Decoder

SLOT = {"tool": 2, "n_rpm": 2500, "f_mm_min": 400, "ap_mm": 6, "ae_mm": 12}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    true_running = SHOP.replace("em6 = {", "em6 = { runout_mm = 0,")  # its slot is at its strength
    (path := tmp_path_factory.mktemp("tools") / "shop.toml").write_text(true_running)
    return load_config(path)


@pytest.fixture(scope="module")
def tools(config, choice):
    with Planner([config.machines["vmc"]], config.models, choice) as planner:
        yield planner


class Mill:
    def __init__(self, config, planner):
        self.fleet = Fleet([config.machines["vmc"]], config.models)
        self.decoder = Decoder(config, self.fleet, Topics("edgeopt"))
        self.cycle, self.planner, self.time_s, self.rows = (
            Cycle(self.fleet, 1, True),
            planner,
            0,
            {},
        )

    def now(self):
        return Moment(self.time_s, EPOCH_S + self.time_s)

    def send(self, kind, **fields):
        delivery = Delivery(f"edgeopt/vmc/{kind}", json.dumps(fields).encode())
        self.decoder.take(delivery, self.now(), was_seen=False)

    def cut(self, times=1, **fields):
        for _ in range(times):
            self.time_s += 1
            self.send("telemetry", **SLOT | fields)
            [said], _, changes = self.cycle.run(self.planner.answer, self.now, everyone=True)
            self.rows |= {c.table.name: c.values for c in changes if isinstance(c, Row)}
        return said.message


@pytest.fixture
def mill(config, tools):
    return Mill(config, tools)


def test_a_material_from_context_holds_for_every_tool_until_it_ends(mill):
    mill.send("context", material="6061")  # before any tool is known
    soft, other = mill.cut(program="a"), mill.cut(tool=8, ae_mm=5)
    assert soft["material"] == other["material"] == "6061"
    assert other["given"]["material"]["source"] == "context"
    hard = mill.cut(program="b")
    assert hard["material"] == "4140" and means(hard)["force_n"] > 2 * means(soft)["force_n"]
    mill.send("context", material="unobtainium")
    assert mill.cut()["reason"] == "out_of_range"
    mill.send("context", material=None)
    assert mill.cut(tool=8, ae_mm=5)["material"] == "4140"


def true_power_kw(fields, hardness):
    """A four-flute slot in 4140, with the spindle's own 0.4 kW."""
    cut = SLOT | fields
    force = 1775 * cut["ap_mm"] * (cut["f_mm_min"] / cut["n_rpm"] / 4) ** 0.76 * 1.37
    return 0.4 + hardness * force * 0.006 * cut["n_rpm"] / 9549


def stress_per_chip(message):
    return message["predicted"]["stress_mpa"]["upper"] / message["fz_mm"] ** 0.76


def test_a_hard_batch_that_one_tool_meets_slows_the_others_also_after_a_restart(config, mill):
    small = {"tool": 1, "n_rpm": 5000, "f_mm_min": 400, "ae_mm": 6}
    before, in_brass = mill.cut(**small), mill.cut(**small, material="brass")
    last = mill.cut(12, material="4140", power_kw=true_power_kw({}, 1.5))
    assert last["drift_percent"]["force_n"] == pytest.approx(50, abs=8)
    memory, after = mill.rows["tool_memories"], mill.cut(3, **small)
    assert stress_per_chip(after) > 1.25 * stress_per_chip(before)
    assert after["target"]["f_mm_min"] < 0.8 * before["target"]["f_mm_min"]
    assert mill.cut(3, **small, material="brass")["target"] == in_brass["target"]

    restarted = Mill(config, mill.planner)
    restarted.fleet.restore(Stored([], [("vmc", "2", memory["memory"])]))
    assert restarted.cut(**small)["target"] == pytest.approx(after["target"], rel=0.01)


def test_the_idle_spindle_is_not_taken_for_a_hard_material(mill):
    heavy = mill.cut()
    assert mill.cut(10, ap_mm=0.1, ae_mm=0.2, power_kw=0.5)["status"] == "recommend"
    assert mill.cut(3)["predicted"] == heavy["predicted"]


def test_a_tap_is_watched_and_never_changed(mill):
    answer = mill.cut(3, tool=6, n_rpm=500, f_mm_min=750, power_kw=3)
    assert (answer["reason"], answer["alarm"]) == ("synchronized", "overload")


def test_a_stored_answer_can_be_posed_again(config, mill):
    said, (ids, rows) = mill.cut(material="my-steel"), setups_of(config)
    [settings] = [row.values["settings"] for row in rows if row.values["id"] == ids["vmc", "2"]]
    stored = build_config(config.path, ConfigFile.model_validate_json(settings))
    problem = problem_of(stored, json.loads(mill.rows["recommendations"]["inputs"]))
    assert mill.planner.answer([problem])[0].now.setting.f_mm_min == said["f_mm_min"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("6, teeth = 4", "6, teeth = 0", r"\[tools.em6\] teeth"),
        ("26, helix", "26, stickout_mm = 20, helix", "flute_length_mm is 26.*stickout_mm"),
        ("26, helix", "26, corner_radius_mm = 7, helix", "corner_radius_mm"),
        ("26, helix", "26, ap_mm = 30, helix", "ap_mm is deeper than flute_length_mm"),
        ("26, helix", "26, limits.stres_mpa.max = 9, helix", 'mean "stress_mpa"'),
        ('"ball", diameter_mm = 6', '"ball"', "diameter_mm is required"),
        ('"4140"', '"4141"', r"\[machines.vmc\].*4141"),
        ("[8000, 11], [12000, 7]", "[8000, 11]", "spindle_curve ends at 8000"),
        ("[1500, 11], [8000", "[9000, 11], [8000", "higher speed"),
        ('1 = "em6"', '1 = "em7"', 'mean "em6"'),
    ],
)
def test_what_cannot_exist_is_refused_by_its_key(tmp_path, old, new, words):
    assert SHOP.count(old) == 1
    (tmp_path / "shop.toml").write_text(SHOP.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_config(tmp_path / "shop.toml")


def test_check_lists_what_it_assumed(config):
    report = edgeopt_json("check", "-c", config.path)["recipes"]["em12"]
    assert report["assumed"]["stickout_mm"] == 40.4 and "teeth" not in report["assumed"]
    assert (report["engine"], report["needs"]) == ("fused", ["ap_mm", "ae_mm"])


def test_init_gives_a_small_cutter_a_sane_slot(tmp_path):
    options = ["--process", "milling", "--material", "42CrMo4", "--diameter-mm", "6"]
    assert edgeopt("init", *options, cwd=tmp_path).returncode == 0
    options = ["--machine", "mill1", "--tool", "1", "--set", "ap_mm=6", "--set", "ae_mm=6"]
    assert 400 < edgeopt_json("optimize", *options, cwd=tmp_path)["f_mm_min"] < 750


def test_a_given_cut_is_searched_once_and_again_when_it_changes(mill, monkeypatch):
    asked, answer = [], mill.planner.answer
    monkeypatch.setattr(mill.planner, "answer", lambda each: asked.extend(each) or answer(each))
    light = {"ap_mm": 2, "ae_mm": 4}
    first, count = mill.cut(3, **light), len(asked)
    again = mill.cut(20, **light)
    assert len(asked) == count <= 2 and again["engine"] == first["engine"]
    assert (again["target"], again["predicted"]) == (first["target"], first["predicted"])
    worn, deeper = mill.cut(3, wear_mm=0.205, **light), mill.cut(3, ap_mm=6, ae_mm=4)
    assert means(first)["force_n"] < means(worn)["force_n"] < means(deeper)["force_n"]
    assert worn["given"]["wear_mm"]["value"] == 0.205
    assert json.loads(mill.rows["recommendations"]["inputs"])["given"]["wear_mm"] == 0.22


def test_a_taught_load_in_doubt_fails_no_plan_of_a_tool_that_is_now_a_drill(config):
    drill = pose(config.machines["vmc"], "cutting", "5", {}, None)
    block = Block("5", Kind.CUT, 2000, 200, load_kw=0.5, is_sure=False)
    assert Inference(drill, config.models[drill.recipe.model].predict, {}).cuts_of(block) == []
