"""A plain tool learns its net from the parts that it has cut. All parts are simulated."""

import json
import math
import random
from contextlib import closing

import numpy as np
import pytest
from learning import trial
from learning_shop import LAWS
from support.command import app
from support.running import wait_for
from support.stores import transaction
from typer.testing import CliRunner

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.rules import rules_of
from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row, apply
from edgeopt.search.planner import Planner
from edgeopt.service.cases import load_case, setups_of
from edgeopt.service.config.cautions import cautions
from edgeopt.service.config.loader import load_config
from edgeopt.service.fleet import Fleet
from edgeopt.service.reloader import Reloader

SHOP = """
[optimizer]
{pinned}
[tools]
em12 = {{ type = "flat", diameter_mm = 12, teeth = 4, stickout_mm = 40 }}
insert = {{ type = "turning", diameter_mm = 60 }}
[machines.vmc]
n_rpm = [100, 12000]
f_mm_min = [10, 10000]
material = "steel"
tools = {{ 1 = "em12", 2 = "insert" }}
"""


def edge_law_kw(cut, n_rpm, f_mm_rev, shear=1200, edge=65):
    """A linear law with an edge term, in closed form. It is softer than our steel."""
    if "ae_mm" not in cut:
        force_n = cut["ap_mm"] * (shear * f_mm_rev + 3 * edge)
        return force_n * math.pi * cut["diameter_mm"] * n_rpm / 6e7
    arc_rad = math.acos(1 - cut["ae_mm"] / 6)
    per_mm = shear * f_mm_rev / 4 * (1 - math.cos(arc_rad)) + edge * arc_rad
    return 4 * cut["ap_mm"] * per_mm / math.tau * math.pi * 12 * n_rpm / 6e7


def drawn_cut(draw, key="1"):
    if key == "2":
        cut = {"ap_mm": draw.uniform(1, 3), "diameter_mm": draw.uniform(40, 60)}
    else:
        cut = {"ap_mm": draw.uniform(3, 6), "ae_mm": draw.uniform(3, 12)}
    return cut, draw.uniform(2500, 4000), draw.uniform(0.15, 0.6)


class Shop:
    def __init__(self, folder, pinned):
        self.path, self.net = folder / "edgeopt.toml", folder / "learned" / "em12.onnx"
        self.path.write_text(SHOP.format(pinned=pinned))
        self.plain, self.hour, self.draw = load_config(self.path), 0, random.Random(7)

    def cut(self, parts, law=edge_law_kw, material="steel", cuts=None, key="1", is_told=True):
        """Each part is of another batch."""
        recipe, rows = self.plain.machines["vmc"].tools[key], []
        for _ in range(parts):
            self.hour, batch = self.hour + 1, self.draw.uniform(0.9, 1.1)
            start, end = (timestamp(1.7e9 + 3600 * self.hour + after_s) for after_s in (0, 60))
            run = {"machine": "vmc", "started": start, "ended": end, "program": "p", "cycle_s": 60}
            run |= {"whole": True} | dict.fromkeys(tables.SAVINGS, 0)
            rows.append(Row(tables.program_runs, run))
            for cut, n_rpm, f_mm_rev in cuts or [drawn_cut(self.draw, key) for _ in range(12)]:
                given = {**cut, "material": material}
                known = {**recipe.inputs(given), "n_rpm": n_rpm, "f_mm_rev": f_mm_rev}
                inputs = {name: known[name] for name in recipe.model.inputs}
                measured = law(cut, n_rpm, f_mm_rev) * batch * self.draw.gauss(1, 0.01)
                seen = {"machine": "vmc", "ts": end, "tool": key, "recipe": recipe.name}
                seen |= {"name": "power_kw", "measured": measured, "predicted": 1}
                seen["inputs"] = json.dumps(given | inputs if is_told else inputs)
                rows.append(Row(tables.observations, seen))
        with transaction(self.plain.store) as connection:
            apply(connection, rows)

    def edgeopt(self, *arguments):
        return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout

    def train(self, *options):
        return self.edgeopt("train", "--from-history", "-c", self.path, *options)

    def verdicts(self):
        lessons = json.loads(self.train("--json"))["tools"]
        return {each["material"]: each["verdict"] for each in lessons if each["material"]}


def predicted(config, cut, n_rpm, f_mm_rev, material="steel", key="1"):
    recipe = config.machines["vmc"].tools[key]
    made = MadeCut(recipe, {**cut, "material": material}, n_rpm, n_rpm * f_mm_rev)
    [found] = inputs_of([made])
    return recipe.model.forecast(config.models[recipe.model].predict(found.rows)[0]).outputs


def mechanics_kw(shop, hardness):
    return lambda *cut: hardness * predicted(shop.plain, *cut)["power_kw"].mean


@pytest.fixture
def shop(tmp_path, pinned):
    return Shop(tmp_path, pinned)


def test_five_parts_predict_the_sixth_better_and_its_plans_save_more(tmp_path, pinned):
    programmed_s, mechanics, net, lesson = trial(
        tmp_path, LAWS["a honed edge"], 101, pinned, length_mm=45
    )
    assert (lesson["verdict"], lesson["parts"]) == ("taken_up", 5)
    assert net.error < mechanics.error and net.scaled_error < 0.7 * mechanics.scaled_error
    for new, old in ((net.live, mechanics.live), (net.rewritten, mechanics.rewritten)):
        assert new.seconds < old.seconds < programmed_s and new.peak <= 1


@pytest.mark.parametrize("key", "12")
def test_the_net_finds_the_true_law_of_a_mill_and_of_an_insert(shop, key):
    shop.cut(6, key=key)
    assert "The net is taken up." in shop.train()
    config, cuts = load_config(shop.path), [drawn_cut(shop.draw, key) for _ in range(40)]

    def misses(config):
        means = [predicted(config, *cut, key=key)["power_kw"].mean for cut in cuts]
        return np.log(means) - np.log([edge_law_kw(*cut) for cut in cuts])

    assert np.std(misses(config)) < min(0.02, np.std(misses(shop.plain)) / 2.5)
    assert abs(np.mean(misses(config))) < 0.06


def test_only_the_loads_change_and_only_in_that_material(shop):
    shop.cut(5)
    shop.train()
    config, cut = load_config(shop.path), ({"ap_mm": 4, "ae_mm": 8}, 3000, 0.4)
    old, new = predicted(shop.plain, *cut), predicted(config, *cut)
    assert new["power_kw"].mean < 0.85 * old["power_kw"].mean
    assert new["stress_mpa"].upper == pytest.approx(1.25 * new["stress_mpa"].mean)
    for name in ("tool_life_min", "ra_um", "chip_mm"):
        assert new[name] == pytest.approx(old[name], rel=1e-5)
    for name, its in predicted(config, *cut, "4140").items():
        assert its == pytest.approx(predicted(shop.plain, *cut, "4140")[name], rel=1e-5)
    rules = [
        rules_of(Problem(machine, machine.tools["1"], {**cut[0], "material": "steel"}, None))
        for machine in (config.machines["vmc"], shop.plain.machines["vmc"])
    ]
    assert rules[0] == rules[1]


@pytest.mark.parametrize("shear", [2600, 3600])
def test_far_from_what_it_has_seen_it_is_no_bolder_than_the_mechanics(shop, shear):
    shop.cut(5, lambda *cut: edge_law_kw(*cut, shear, 2))
    shop.train()
    config, slot = load_config(shop.path), {"ap_mm": 4, "ae_mm": 12}
    for cut in [(slot, 3000, 0.01), (slot, 3000, 4.0), (slot, 300, 0.3)]:
        old, new = predicted(shop.plain, *cut), predicted(config, *cut)
        assert new["stress_mpa"].upper > 0.999 * old["stress_mpa"].upper
        # A measured batch takes a factor of 1.25 / 1.02 off the bound.
        assert new["force_n"].upper * 1.02 / 1.25 > 0.999 * old["force_n"].upper
    feeds = np.geomspace(0.1, 3, 40)
    uppers = [predicted(config, slot, 3000, feed)["peak_force_n"].upper for feed in feeds]
    assert (np.diff(uppers) > 0).all()


def test_a_measured_hardness_is_not_counted_twice_and_is_still_shared(shop):
    shop.cut(5)
    shop.train()
    config, cut = load_config(shop.path), ({"ap_mm": 4, "ae_mm": 8}, 3000, 0.4)
    fleet = Fleet(config.machines.values(), config.models | shop.plain.models)

    def posed(config, key="1"):
        machine = config.machines["vmc"]
        problem = Problem(machine, machine.tools[key], {"material": "steel"}, None)
        fleet.learner.adjust(problem, key, is_cut_known=True)
        return problem

    def observe(config, true_kw):
        miss = math.log(true_kw / predicted(config, *cut)["power_kw"].mean)
        estimate, hardness = fleet.learner.material(posed(config), "1")
        for _ in range(600):
            estimate.observe(miss + (hardness or 0), 0.03**2, 0.1)

    def foreseen_kw(config):
        return predicted(config, *cut)["power_kw"].mean * posed(config).corrections["power_kw"].mean

    true_kw = edge_law_kw(*cut)
    observe(shop.plain, true_kw)
    assert foreseen_kw(shop.plain) == pytest.approx(true_kw)
    assert foreseen_kw(config) == pytest.approx(true_kw, rel=0.11)  # the last part's batch
    before = posed(config, "2").corrections["power_kw"].mean
    observe(config, 1.4 * true_kw)
    assert foreseen_kw(config) == pytest.approx(1.4 * true_kw)
    assert posed(config, "2").corrections["power_kw"].mean > 1.25 * before


def test_what_an_override_does_to_the_load_is_not_taken_for_hardness(shop):
    shop.cut(5)
    shop.train()
    cutter, cut = load_config(shop.path).machines["vmc"].tools["1"].cutter, {"ap_mm": 4, "ae_mm": 8}
    doubled = Motion(3000, 1500, 3000, 750, False)
    rise = edge_law_kw(cut, 3000, 0.5) / edge_law_kw(cut, 3000, 0.25)
    pace = cutter.learned_pace({**cut, "material": "steel"}, doubled)
    assert pace == pytest.approx(rise / 2**0.75, rel=0.02) and pace < 0.92
    assert cutter.learned_pace({**cut, "material": "4140"}, doubled) == 1
    assert cutter.learned_pace({"material": "steel"}, doubled) == 1


def test_a_running_service_takes_it_up_in_the_fused_kernel_and_rollback_takes_it_back(shop):
    shop.cut(5)
    reloader, digest = Reloader(shop.plain), shop.plain.machines["vmc"].tools["1"].model.digest
    assert f"edgeopt rollback {shop.net}" in shop.train()
    config, planner, _ = wait_for(reloader.poll, 60)
    with closing(planner.pool):
        recipe = config.machines["vmc"].tools["1"]
        assert recipe.model.digest != digest and planner.loaded(recipe).engine == "fused"
    shop.edgeopt("rollback", shop.net)
    config, planner, _ = wait_for(reloader.poll, 60)
    with closing(planner.pool):
        assert config.machines["vmc"].tools["1"].model.digest == digest


def test_a_stored_answer_is_rerun_with_the_net_that_made_it(shop):
    shop.cut(5)
    shop.train()
    config = load_config(shop.path)
    ids, rows = setups_of(config)
    answer = {"id": "a", "machine": "vmc", "ts": "", "status": "hold", "payload": "{}"}
    shop.net.unlink()
    with transaction(config.store) as connection:
        apply(connection, [*rows, Row(tables.recommendations, answer | {"setup": ids["vmc", "1"]})])
        stored = load_case(connection, "a").config
    cut = drawn_cut(shop.draw)
    assert predicted(stored, *cut) == predicted(config, *cut) != predicted(shop.plain, *cut)


def test_the_search_keeps_the_strength_with_the_net(shop, choice):
    shop.cut(5, lambda *cut: edge_law_kw(*cut, 6000, 20))
    shop.train()
    config, given = load_config(shop.path), {"material": "steel", "ap_mm": 10.0, "ae_mm": 12.0}
    feeds = []
    for its in (shop.plain, config):
        machine = its.machines["vmc"]
        problem = Problem(machine, machine.tools["1"], machine.tools["1"].given | given, None)
        with Planner([machine], its.models, choice) as planner:
            n_rpm, f_mm_min = planner.answer([problem])[0].now.setting[:2]
        feeds.append(f_mm_min / n_rpm)
    assert feeds[1] < feeds[0]
    stress = predicted(config, given, n_rpm, feeds[1])["stress_mpa"]
    assert 1400 < 1.25 * stress.mean <= 1500.01


def test_a_law_that_differs_only_in_hardness_keeps_the_mechanics(shop):
    shop.cut(6, mechanics_kw(shop, 1.3))
    assert "not clearly better, so the mechanics stay" in shop.train()
    assert not shop.net.exists()


def test_a_net_stays_until_later_parts_speak_against_it(shop):
    shop.cut(4)
    assert shop.verdicts() == {"steel": "taken_up"}
    written = shop.net.read_bytes()
    assert shop.verdicts() == {"steel": "nothing_new"} and shop.net.read_bytes() == written
    shop.cut(2, mechanics_kw(shop, 1.0))
    assert shop.verdicts() == {"steel": "withdrawn"}
    assert not load_config(shop.path).machines["vmc"].tools["1"].cutter.fits


def test_a_mixed_history_is_sorted_by_material_and_by_what_is_known(shop):
    def aluminium_kw(*cut):
        return edge_law_kw(*cut, 700, 1)

    for _ in range(4):
        shop.cut(1)
        shop.cut(1, aluminium_kw, "6061")
    shop.cut(2, material="4140")
    shop.cut(1, lambda *_: 9.0, is_told=False)
    shop.cut(1, lambda *_: 2.0)
    said = shop.train("--material", "steel")
    assert "file has told are left out: 12." in said and "all cuts are left out: 1." in said
    assert shop.verdicts() == {"steel": "nothing_new", "6061": "taken_up", "4140": "too_few_parts"}
    config, cut = load_config(shop.path), ({"ap_mm": 4, "ae_mm": 8}, 3000, 0.5)
    for material, law in (("steel", edge_law_kw), ("6061", aluminium_kw)):
        power = predicted(config, *cut, material)["power_kw"]
        assert power.mean == pytest.approx(law(*cut), rel=0.1)


def test_a_cut_that_does_not_fill_its_rectangle_is_taken_as_it_was(shop):
    def stepped(cut, n_rpm, f_mm_rev):
        return cut | {"fill": 0.7 if cut["ae_mm"] < 8 else 1}, n_rpm, f_mm_rev

    for _ in range(5):
        cuts = [stepped(*drawn_cut(shop.draw)) for _ in range(12)]
        shop.cut(1, lambda cut, *setting: cut["fill"] * edge_law_kw(cut, *setting), cuts=cuts)
    shop.train()
    config, cuts = (
        load_config(shop.path),
        [({"ap_mm": 4, "ae_mm": ae}, 3000, 0.4) for ae in (4, 11)],
    )
    narrow, wide = (predicted(config, *cut)["power_kw"].mean / edge_law_kw(*cut) for cut in cuts)
    assert narrow == pytest.approx(wide, rel=0.03)


def test_missing_stock_does_not_teach_a_soft_cut(shop):
    def with_gaps_kw(cut, *setting):
        return edge_law_kw(cut, *setting) * (0.6 if shop.draw.random() < 0.15 else 1)

    shop.cut(8, with_gaps_kw)
    shop.train()
    config, cuts = load_config(shop.path), [drawn_cut(shop.draw) for _ in range(40)]
    shares = [predicted(config, *cut)["power_kw"].mean / edge_law_kw(*cut) for cut in cuts]
    assert min(shares) > 0.92 and np.std(shares) < 0.025


@pytest.mark.parametrize(
    ("history", "words"),
    [
        ({"parts": 0}, "em12, insert:\n  No usable load was measured"),
        ({"parts": 2}, "em12 in steel, from 2 parts:\n  A net needs 3 parts"),
        ({"parts": 5, "cuts": [({"ap_mm": 4, "ae_mm": 8}, 3000, 0.4)] * 9}, "one single cut"),
        ({"parts": 5, "law": lambda *_: 1.5}, "stuck meter showed one load for all cuts"),
        ({"parts": 5, "is_told": False}, "no program's file has told are left out: 60."),
    ],
)
def test_a_history_that_teaches_nothing_says_why(shop, history, words):
    shop.cut(**history)
    with pytest.raises(InputError, match="Nothing can be learned") as refusal:
        shop.train()
    assert words in str(refusal.value) and not shop.net.exists()


def test_another_cutter_under_the_old_name_gets_neither_the_net_nor_the_old_parts(shop):
    shop.cut(5)
    shop.train()
    shop.path.write_text(shop.path.read_text().replace("teeth = 4", "teeth = 3"))
    config, cut = load_config(shop.path), drawn_cut(shop.draw)
    assert "[tools.em12] or steel was edited after its net was learned" in cautions(config)[0]
    with pytest.raises(InputError, match="was edited are left out: 60"):
        shop.train()
    shop.net.unlink()
    plain = predicted(load_config(shop.path), *cut)
    assert predicted(config, *cut)["force_n"] == pytest.approx(plain["force_n"], rel=1e-5)


def test_wrong_options_and_a_damaged_net_are_named(shop):
    with pytest.raises(InputError, match=r"no \[tools.em21\].*em12"):
        shop.train("--tool", "em21")
    with pytest.raises(InputError, match="also needs a table, --input, --output"):
        shop.train("-o", "m.onnx")
    shop.net.parent.mkdir()
    shop.net.write_text("torn")
    with pytest.raises(InputError, match=r"(?s)em12.onnx is not a learned net.*Delete it"):
        load_config(shop.path)
