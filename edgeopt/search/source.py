"""Assembles a kernel's text: a few definitions, then the files in kernels/."""

import hashlib
from typing import NamedTuple

from edgeopt.compute.layouts import Layout
from edgeopt.models.net import NetShape
from edgeopt.resources import kernel_text
from edgeopt.search.job import job_struct
from edgeopt.search.options import PATIENCE, STARTS_JOIN_AT


class FusedSource(NamedTuple):
    """The kernel's name holds a digest of its text, so a binary for another net cannot pass."""

    text: str
    kernel_name: str


def fused_source(shape: NetShape, layout: Layout, population: int) -> FusedSource:
    workers = layout.workers_for(population)
    definitions = {
        **_common(shape.inputs, shape.outputs, population, "__local"),
        **dict.fromkeys(layout.flags, 1),
        "LANES": layout.lanes,
        "TILE": layout.tile,
        "WORKERS": workers,
        "WORKER": "((int)get_local_id(0))" if workers > 1 else 0,
        "WEIGHTS": shape.weights,
        "VALUES": shape.values,
        "FIRST_OUTPUT": shape.values - shape.outputs,
        "NET_FOLDS": " \\\n    ".join(shape.folds),
        "NET_STEPS": " \\\n    ".join(shape.steps),
    }
    files = "lanes", "activations", "job", "operators", "tensor_cores", "net", "fused"
    text = kernel_text(definitions, files)
    name = "evolve_" + hashlib.sha256(text.encode()).hexdigest()[:12]
    return FusedSource(f"#define EVOLVE {name}\n{text}", name)


def stepwise_source(inputs: int, outputs: int, population: int) -> str:
    definitions = {**_common(inputs, outputs, population, "__global"), "LANES": 1}
    return kernel_text(definitions, ("lanes", "job", "operators", "stepwise"))


def _common(inputs: int, outputs: int, population: int, address_space: str) -> dict[str, object]:
    return {
        "INPUTS": inputs,
        "OUTPUTS": outputs,
        "POPULATION": population,
        "JOB_STRUCT": job_struct(inputs, outputs),
        "STARTS_JOIN_AT": STARTS_JOIN_AT,
        "PATIENCE": PATIENCE,
        "JOB_SPACE": address_space,
        "POPULATION_SPACE": address_space,
    }
