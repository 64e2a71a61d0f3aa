import pytest
from support.shop import edgeopt, write_shop

from edgeopt.cutting.objective import PerMillimetre
from edgeopt.errors import InputError
from edgeopt.service.config.loader import load_config, require_coverage

AP = "ap_mm = 0.5\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "stale_after_s",
            "max_step_pct",
            '[machines.lathe1] has no key "max_step_pct". Did you mean "max_step_percent"?',
        ),
        ("[mqtt]", "[mqqt]", 'The file has no key "mqqt". Did you mean "mqtt"?'),
        ("ra_um.max", "ra_um.maximum", '[recipes.finish] limits.ra_um has no key "maximum"'),
        (
            "limits.ra_um",
            "limits.Ra_um",
            'names no model output or quantity. Did you mean "ra_um"?',
        ),
        ("ra_um.max = 1.0", "ra_um.max = nan", "limits.ra_um.max is nan"),
        ("ra_um.max = 1.0", "ra_um = { min = 2, max = 1 }", "has min 2 above max 1"),
        ("[800, 1500]", "[1500, 800]", "n_rpm must be [low, high], but 1500 is above 800"),
        ("[800, 1500]", "[800]", "[machines.lathe1] n_rpm must be [low, high]"),
        ("n_rpm = [800, 1500]", "", "[machines.lathe1] n_rpm is required"),
        ("[800, 1500]", "[100, 200]", "n_rpm is 100 to 200; f_mm_min is 50 to 250; ranges."),
        ('= "finish"', '= "finnish"', 'Did you mean "finish"?'),
        ("machines.lathe2", 'machines."a/#"', "must be one level of an MQTT topic"),
        ("lathe.onnx", "gone.onnx", "gone.onnx: No such file"),
        ("lathe.onnx", "shop.toml", "is not a usable ONNX model"),
        (', "power_kw"]', "]", "it gives 4 values a row, but outputs lists 3"),
        ("inputs = [", 'inputs = ["wear_mm", ', "but inputs lists 4 names"),
        ("ap_mm = [0.2, 1.5] }", "}\nnormalize = true", "not valid TOML"),
        (", ap_mm = [0.2, 1.5] }", "}\nnormalize = true", "normalize needs ranges.ap_mm"),
        (AP, 'objective = "speed"\n', 'objective is "speed"'),
        (AP, 'objective = "cost"\n', 'objective "cost" needs machine_rate_per_h'),
        (AP, "given = { vc_m_min = 300 }\n", "it follows from n and f"),
    ],
    ids=range(21),
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError) as raised:
        require_coverage(load_config(write_shop(tmp_path, edit=(old, new))))
    assert message in str(raised.value) and "shop.toml" in str(raised.value)


@pytest.mark.parametrize(
    ("lines", "objective"),
    [
        ("", PerMillimetre(1)),
        ("tool_change_min = 3", PerMillimetre(1, 3)),
        (
            'objective = "cost"\nmachine_rate_per_h = 120\nedge_price = 5\ntool_change_min = 3',
            PerMillimetre(2, 11),
        ),
        (
            'objective = "energy"\nidle_power_kw = 1.5\ntool_change_min = 2',
            PerMillimetre(1.5, 3, 1),
        ),
    ],
)
def test_objectives(tmp_path, lines, objective):
    config = load_config(write_shop(tmp_path, edit=(AP, f"{lines}\n")))
    assert config.recipes["finish"].objective == objective


ENERGY = """
[tools.em10]
type = "flat"
diameter_mm = 10
objective = "energy"
{own}
[machines.small]
n_rpm = [100, 12000]
f_mm_min = [10, 8000]
tools.1 = "em10"
idle_power_kw = 0.5

[machines.large]
n_rpm = [100, 12000]
f_mm_min = [10, 8000]
tools.1 = "em10"
{large}
"""


@pytest.mark.parametrize(
    ("own", "large", "idle_kw"),
    [("", "idle_power_kw = 4", [0.5, 4]), ("idle_power_kw = 2", "", [2, 2])],
)
def test_energy_counts_each_machines_idle_power_unless_the_tool_has_its_own(
    tmp_path, own, large, idle_kw
):
    (path := tmp_path / "shop.toml").write_text(ENERGY.format(own=own, large=large))
    recipes = [machine.tools["1"] for machine in load_config(path).machines.values()]
    assert [each.objective for each in recipes] == [PerMillimetre(kw, 0, 1) for kw in idle_kw]
    assert [each.rates.idle_power_kw for each in recipes] == idle_kw  # as the report counts it


def test_energy_is_refused_only_on_a_machine_with_no_idle_power(tmp_path):
    path = write_shop(tmp_path, edit=(AP, f'{AP}objective = "energy"\n'))
    for machine in ("lathe1", "lathe2"):
        refused, head = edgeopt("check", "-c", path), f"[machines.{machine}]"
        assert refused.returncode == 2
        assert f'{head} "finish" has objective "energy", so the machine needs' in refused.stderr
        path.write_text(path.read_text().replace(head, f"{head}\nidle_power_kw = 1.5"))
    assert edgeopt("check", "-c", path).returncode == 0
    assert load_config(path).machines["lathe2"].tools["1"].objective == PerMillimetre(1.5, 0, 1)


def test_a_file_from_notepad_with_paths_relative_to_it(tmp_path):
    path = write_shop(tmp_path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    config = load_config(path)
    assert config.resolve(config.file.store.path) == tmp_path / "edgeopt.db"
    assert [machine.applies for machine in config.machines.values()] == [False, True]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("9" * 5000, "an integer with thousands of digits"),
        ("0x" + "f" * 5000, "recipes.finish.ap_mm is an integer with hundreds of digits"),
        ("[" * 5000, "not valid TOML"),
        ('"a\\u0000"', "recipes.finish.ap_mm holds the control code NUL"),
        ("\N{NO-BREAK SPACE}1", "It has a no-break space there"),
        ("\u201c1\u201d", "It has a left double quotation mark there"),
    ],
    ids=range(6),
)
def test_a_value_that_cannot_be_read(tmp_path, value, words):
    with pytest.raises(InputError, match=words):
        load_config(write_shop(tmp_path, edit=(AP, f"ap_mm = {value}\n")))
