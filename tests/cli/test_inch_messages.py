"""What commands say to an inch shop."""

import shlex

import pytest
from support.command import app
from typer.testing import CliRunner

SHOP = """units = "inch"
tools.em = { type = "flat", diameter_in = 0.5, flute_length_in = 1 }
[machines.vmc]
n_rpm = [100, 8000]
f_ipm = [1, 400]
material = "4140"
tools = { 1 = "em" }
"""


@pytest.mark.parametrize(
    "line, words",
    [
        ("check", "stickout_in = 1.6"),
        ("lobes --machine vmc --tool 1 --set ae_in=-1", 'ae_in is "-1"'),
        ("optimize --machine vmc --tool 1 --set ap_in=-1", "ap_in is -1 in"),
        ("program a.nc -o b.nc --tool '1=500in flat'", "is 500 in, but must be at most 393.7 in"),
        ("program a.nc -o b.nc --bar 1,-1,0,2", "must exceed its bore"),
    ],
)
def test_it_is_in_inches(line, words, tmp_path, monkeypatch, pinned):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.toml").write_text(f"{SHOP}[optimizer]\n{pinned}\n")
    (tmp_path / "a.nc").write_text("G20 G90\nT1 M6\nS900 M3\nG0 X0 Y0 Z1\nG1 Z-0.1 F9\nX2\nM30\n")
    result = CliRunner().invoke(app, [*shlex.split(line), "-c", "shop.toml"])
    said = f"{result.output}{result.exception}"
    assert words in said and " mm" not in said and "_mm =" not in said
