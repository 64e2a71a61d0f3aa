"""A small lathe with a known formula for a model, and ways to run the command line on it."""

import io
import json
import logging
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import replace

import numpy as np
import onnx
import pytest

from edgeopt.cli.app import main
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import PerMillimetre
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.models.builder import GraphBuilder
from edgeopt.models.loading import Description, describe_model
from edgeopt.service import tuning

INPUTS = ("vc_m_min", "f_mm_rev", "ap_mm")
OUTPUTS = ("ra_um", "force_n", "tool_life_min", "power_kw")
RANGES = {"vc_m_min": (250, 450), "f_mm_rev": (0.05, 0.2), "ap_mm": (0.2, 1.5)}
FACTORS = np.array([60, 2000, 10 * 350.0**4 * 0.1, 1 / 30])
EXPONENTS = np.array([[0, 0, -4, 1], [2, 0.8, -1, 0.8], [0, 1, 0, 1]])

CONFIG = """
[mqtt]
port = {port}

[optimizer]
interval_s = 0.2
{optimizer}

[recipes.finish]
process = "turning"
model = "lathe.onnx"
inputs = ["vc_m_min", "f_mm_rev", "ap_mm"]
outputs = ["ra_um", "force_n", "tool_life_min", "power_kw"]
ranges = {{ vc_m_min = [250, 450], f_mm_rev = [0.05, 0.2], ap_mm = [0.2, 1.5] }}
diameter_mm = 94
ap_mm = 0.5
limits.ra_um.max = 1.0
limits.force_n.max = 250

[machines.lathe1]
n_rpm = [800, 1500]
f_mm_min = [50, 250]
avoid_rpm = [[1180, 1210]]
stale_after_s = 2
tools = {{ "1" = "finish" }}

[machines.lathe2]
n_rpm = [800, 1500]
f_mm_min = [50, 250]
mode = "auto"
tools = {{ "1" = "finish" }}
"""


def truth(n_rpm, f_mm_min, ap_mm=0.5):
    """The model's formula, apart from ONNX and from edgeopt."""
    vc, feed = np.pi * 94 * n_rpm / 1000, f_mm_min / n_rpm
    return {
        name: factor * vc**a * feed**b * ap_mm**c
        for name, factor, (a, b, c) in zip(OUTPUTS, FACTORS, EXPONENTS.T, strict=True)
    }


def lathe_net():
    graph = GraphBuilder(3)
    logs = graph.apply("Gemm", graph.apply("Log", graph.input), EXPONENTS, np.log(FACTORS))
    return graph.finish({"y": graph.apply("Exp", logs)}, len(OUTPUTS))


MODEL = describe_model(lathe_net(), Description(INPUTS, OUTPUTS, RANGES))
GIVEN = {"diameter_mm": 94, "ap_mm": 0.5}
LIMITS = {"ra_um": (-np.inf, 1.0), "force_n": (-np.inf, 250)}
RECIPE = Recipe("finish", "turning", MODEL.facts, GIVEN, PerMillimetre(1.0), LIMITS)
LATHE = Machine("lathe1", (800, 1500), (50, 250), {"1": RECIPE}, [(1180, 1210)])
CUTTING = {"tool": 1, "n_rpm": 1100, "f_mm_min": 90}


def motion(n_rpm=1100, f_mm_min=90, per_rev=False):
    return Motion(n_rpm, f_mm_min, n_rpm, f_mm_min / n_rpm if per_rev else f_mm_min, per_rev)


def problem(moving=None, given=(), machine=(), **recipe):
    chosen = replace(LATHE, **dict(machine)), replace(RECIPE, **recipe)
    return Problem(*chosen, GIVEN | dict(given), moving)


def write_shop(folder, port=1883, optimizer="", edit=("", "")):
    onnx.save(lathe_net(), folder / "lathe.onnx")
    path = folder / "shop.toml"
    path.write_text(CONFIG.format(port=port, optimizer=optimizer).replace(*edit))
    return path


def edgeopt(*arguments, env=(), cwd=None):
    """In this process, but for commands that take over its signals, threads or drivers."""
    command = ["edgeopt", *map(str, arguments)]
    if env or command[1:2] in (["run"], ["demo"], ["simulate"], ["bridge"], ["bench"]):
        how = {"env": os.environ | dict(env), "cwd": cwd, "timeout": 400}
        return subprocess.run(
            [sys.executable, "-m", *command], capture_output=True, text=True, **how
        )
    out, errors, status = io.StringIO(), io.StringIO(), 0
    with (
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(out),
        redirect_stderr(errors),
        chdir(cwd or "."),
    ):
        patch.setattr(sys, "argv", command)
        patch.setattr(logging.root, "handlers", [])  # so that the command sets up its own
        patch.setattr(tuning, "tune_process", lambda: None)
        try:
            main()
        except SystemExit as ended:
            status = ended.code or 0
    return subprocess.CompletedProcess(command, status, out.getvalue(), errors.getvalue())


def edgeopt_json(*arguments, **options):
    result = edgeopt(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
