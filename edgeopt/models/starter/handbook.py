"""A starter model for one tool in one material, sampled from the mechanics."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import onnx

from edgeopt.cutting import laws
from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.quantities import MATERIAL, Process, Range
from edgeopt.cutting.speeds import reference
from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.cutting.tools import Tool
from edgeopt.models.metadata import Metadata, write_metadata
from edgeopt.models.runtime import Floats
from edgeopt.models.tool_nets import tool_model
from edgeopt.models.training.coverage import Coverage
from edgeopt.models.training.export import FittedOutput, export
from edgeopt.models.training.features import Features, second_order
from edgeopt.models.training.surface import Surface
from edgeopt.models.training.table import Table

# How many times off each result may be. Those of the loads allow for the fit too.
DOUBT = {
    "force_n": 1.5,
    "power_kw": 1.5,
    "ra_um": laws.SURFACE_DOUBT,
    "tool_life_min": laws.LIFE_DOUBT,
}
_MEANINGS = {"force_n": "the tangential force, as a mean over a revolution"}


class Setup(NamedTuple):
    process: Process
    material: str
    diameter_mm: float
    teeth: int
    nose_radius_mm: float

    @property
    def tool(self) -> Tool:
        if self.process == "turning":
            section = ToolSection(
                type="turning", diameter_mm=self.diameter_mm, corner_radius_mm=self.nose_radius_mm
            )
            return build_tool("insert", section)
        section = ToolSection(type="flat", diameter_mm=self.diameter_mm, teeth=self.teeth)
        return build_tool("end-mill", section)

    @property
    def ranges(self) -> dict[str, Range]:
        book, diameter = reference(self.tool, Materials({}).find(self.material)), self.diameter_mm
        speed = {"vc_m_min": (0.4 * book.vc_m_min, 1.2 * book.vc_m_min)}
        if self.process == "turning":
            return speed | {"f_mm_rev": (0.05, 0.4), "ap_mm": (0.2, 4.0)}
        cut = {"ap_mm": (0.2, min(diameter, 20)), "ae_mm": (diameter / 20, diameter)}
        return speed | {"fz_mm": (book.chip_mm / 4, book.chip_mm)} | cut


def results(setup: Setup, rows: Floats) -> Floats:
    """The outputs in `DOUBT`, for rows of the inputs in `setup.ranges`."""
    tool = setup.tool
    cutter, model, inputs = Cutter(tool, Materials({})), tool_model(tool.type), []
    for vc_m_min, feed_mm, *cut in rows.tolist():
        given = dict(zip(("ap_mm", "ae_mm"), cut, strict=False)) | {MATERIAL: setup.material}
        n_rpm = 1000 * vc_m_min / (math.pi * tool.diameter_mm)
        values = {**cutter.inputs(given), "n_rpm": n_rpm, "f_mm_rev": feed_mm * tool.teeth}
        inputs.append([values[name] for name in model.facts.inputs])
    return model.predict(np.array(inputs))[:, [model.facts.outputs.index(name) for name in DOUBT]]


def starter_model(setup: Setup) -> onnx.ModelProto:
    ranges = setup.ranges
    rows = np.array(list(itertools.product(*(np.linspace(*span, 6) for span in ranges.values()))))
    table = Table(tuple(ranges), tuple(DOUBT), rows, results(setup, rows))
    features, plain = Features.of(table, take_logs=True), Features.of(table, take_logs=False)
    fits = np.linalg.lstsq(second_order(features.apply(rows)), np.log(table.outputs), rcond=None)[0]
    outputs = [
        FittedOutput(Surface(fit), True, np.log(doubt), np.log(doubt))
        for fit, doubt in zip(fits.T, DOUBT.values(), strict=True)
    ]
    proto = export(len(ranges), features, plain, Coverage.of(plain.apply(rows)), outputs)
    scores = {name: {"source": "handbook"} for name in DOUBT}
    for name, meaning in _MEANINGS.items():
        scores[name]["is"] = meaning
    write_metadata(proto, Metadata(table.input_names, table.output_names, ranges, scores, {}))
    return proto
