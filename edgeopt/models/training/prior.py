"""One tool's mechanics in one material, as a function of a table's inputs."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.quantities import MATERIAL, Process, Range, quantities
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError, suggest
from edgeopt.models.runtime import Floats
from edgeopt.models.tool_nets import tool_model
from edgeopt.models.training.table import MAX_INPUTS, MAX_OUTPUTS, Table

SPEEDS, FEEDS = ("vc_m_min", "n_rpm"), ("f_mm_rev", "fz_mm", "f_mm_min")
_LIGHTEST_SHARE, _LIGHTEST_MM = 0.05, 0.01
_SPEED_REACH, _FEED_REACH = 1.25, 1.5  # times the table's fastest
_MOST_WEAR_MM = 0.6

Cuts = dict[str, Floats]  # vc_m_min, f_mm_rev and the sizes, whatever the table calls them


@dataclass(frozen=True)
class Prior:
    """`ties` gives, for an output in a unit of its own, the one that it is proportional to."""

    cutter: Cutter
    material: str
    ties: Mapping[str, str] = field(default_factory=dict)

    @property
    def tool(self) -> Tool:
        return self.cutter.tool

    @property
    def process(self) -> Process:
        return "turning" if self.tool.is_on_lathe else "milling"

    @property
    def outputs(self) -> tuple[str, ...]:
        return tool_model(self.tool.type).facts.outputs

    @property
    def sizes(self) -> tuple[str, ...]:
        """What the mechanics need beside a speed and a feed."""
        required = [name for name in self.cutter.required if name != MATERIAL]
        return (*required, *["diameter_mm"] * self.tool.is_on_lathe)

    @property
    def readable(self) -> tuple[str, ...]:
        return *SPEEDS, *FEEDS, *self.sizes, "wear_mm"

    def source_of(self, output: str) -> str | None:
        return self.ties.get(output, output if output in self.outputs else None)

    def complete(self, table: Table, fixed: Mapping[str, float]) -> Table:
        """With each fixed value as an input, and an empty column for each output not measured."""
        if twice := fixed.keys() & {*table.input_names, *table.output_names}:
            raise InputError(f"{min(twice)} is both a column and in --set. Keep one.")
        notes = list(table.notes)
        if self.tool.is_on_lathe and "diameter_mm" not in (*table.input_names, *fixed):
            fixed = {**fixed, "diameter_mm": self.tool.diameter_mm}
            notes.append(
                f"The work is taken to be {self.tool.diameter_mm:g} mm in diameter, as in "
                f"[tools.{self.tool.name}]. If it was not, give --set diameter_mm=…"
            )
        added, count = [n for n in self.outputs if n not in table.output_names], len(table.inputs)
        table = replace(
            table,
            input_names=(*table.input_names, *fixed),
            output_names=(*table.output_names, *added),
            inputs=np.c_[table.inputs, np.tile(list(fixed.values()), (count, 1))],
            outputs=np.c_[table.outputs, np.full((count, len(added)), np.nan)],
            notes=notes,
        )
        self._check_names(table)
        table = self._without_air(table)
        for given in self._givens(self.cuts(table.input_names, table.inputs)):
            if hold := self.cutter.objection(given):
                raise InputError(f"A row is no cut of this tool: {hold.detail}")
        return table

    def _check_names(self, table: Table) -> None:
        names, tool = table.input_names, self.tool
        if tool.type == "tap":
            raise InputError(f"[tools.{tool.name}] is a tap, whose speed and feed never change.")
        for what, options in (("speed", SPEEDS), ("feed", FEEDS), *((n, (n,)) for n in self.sizes)):
            if len(found := [name for name in options if name in names]) != 1:
                raise InputError(
                    f"{' and '.join(found)} both give the {what}. Keep one."
                    if found
                    else f"The mechanics need {' or '.join(options)}. Name its column with "
                    f"--input or, if it never varied, give --set {options[0]}=…"
                )
        if MATERIAL in names:
            raise InputError(
                f"With --tool, a model is for one material. Drop the input {MATERIAL}, and give "
                "--material NAME, with --where if the table has others."
            )
        if own := {"mrr_cm3_min", "teeth", "diameter_mm"}.intersection(names) - {*self.sizes}:
            raise InputError(f"{min(own)} follows from the tool and the cut. Leave that input out.")
        if results := set(names) & set(self.outputs):
            raise InputError(f"{min(results)} is an output of the mechanics, and so is no input.")
        if len(names) > MAX_INPUTS or len(table.output_names) > MAX_OUTPUTS:
            raise InputError(
                f"A model has at most {MAX_INPUTS} inputs and {MAX_OUTPUTS} outputs, and the "
                f"mechanics bring {len(self.outputs)} outputs."
            )
        others = [name for name in table.output_names if name not in self.outputs]
        for name, source in self.ties.items():
            if name not in others:
                raise InputError(f"--tie {name} should name an --output that the mechanics lack.")
            if source not in self.outputs:
                raise InputError(
                    f'--tie: the mechanics have no "{source}". {suggest(source, self.outputs)}'
                )

    def _without_air(self, table: Table) -> Table:
        kept, skipped = np.ones(len(table.inputs), bool), Counter(table.skipped)
        values = np.c_[table.inputs, table.outputs].T
        for name, column in zip((*table.input_names, *table.output_names), values, strict=True):
            is_logged = name in (*SPEEDS, *FEEDS, *self.sizes) or self.source_of(name)
            if is_logged and (empty := kept & (column <= 0)).any():
                skipped[f"{name} not above 0"] += int(empty.sum())
                if not (kept := kept & ~empty).any():
                    raise InputError(f"No row has {name} above 0, so none is a cut.")
        inputs, outputs = table.inputs[kept], table.outputs[kept]
        return replace(table, inputs=inputs, outputs=outputs, skipped=skipped)

    def cuts(self, names: tuple[str, ...], inputs: Floats) -> Cuts:
        columns = dict(zip(names, inputs.T, strict=True))
        m_rev = math.pi * columns.get("diameter_mm", self.tool.diameter_mm) / 1000
        n_rpm = columns["n_rpm"] if "n_rpm" in columns else columns["vc_m_min"] / m_rev
        per_rev = {"f_mm_rev": 1, "fz_mm": self.tool.teeth, "f_mm_min": 1 / n_rpm}
        [f_mm_rev] = [columns[name] * per_rev[name] for name in FEEDS if name in columns]
        sizes = {name: columns[name] for name in (*self.sizes, "wear_mm") if name in columns}
        return {"vc_m_min": n_rpm * m_rev, "f_mm_rev": f_mm_rev, **sizes}

    def quantities(self, cuts: Cuts) -> dict[str, Any]:
        """The cuts under every name that a table may use."""
        given: dict[str, Any] = {"diameter_mm": self.tool.diameter_mm, "teeth": self.tool.teeth}
        given |= cuts
        n_rpm = 1000 * cuts["vc_m_min"] / (math.pi * given["diameter_mm"])
        return quantities(self.process, given, n_rpm, n_rpm * cuts["f_mm_rev"])

    def predict(self, cuts: Cuts) -> tuple[Floats, Floats]:
        """The logarithm of each of `outputs`, and how far from it the handbook's bounds lie."""
        model, values = tool_model(self.tool.type), self.quantities(cuts)
        settings = zip(self._givens(cuts), values["n_rpm"], values["f_mm_rev"], strict=True)
        rows = [
            {**self.cutter.inputs(given), "n_rpm": n, "f_mm_rev": f} for given, n, f in settings
        ]
        results = model.predict(np.array([[row[n] for n in model.facts.inputs] for row in rows]))
        means, _, uppers = np.split(np.log(results[:, :-1].clip(1e-30)), 3, axis=1)
        return means, (uppers - means).max(axis=0)

    def region(self, cuts: Cuts) -> dict[str, Range]:
        """All that the plain tool might be advised to cut, and some way past the table."""
        tool = self.tool
        usual = {
            "ap_mm": (_LIGHTEST_MM, tool.flute_length_mm),
            "ae_mm": (_LIGHTEST_MM, tool.diameter_mm),
            "diameter_mm": (_LIGHTEST_SHARE * tool.diameter_mm, 10 * tool.diameter_mm),
            "wear_mm": (0.0, _MOST_WEAR_MM),
        }
        sizes = {
            name: (min(low, float(cuts[name].min())), max(high, float(cuts[name].max())))
            for name, (low, high) in usual.items()
            if name in cuts
        }
        speeds, feeds = [_SPEED_REACH * cuts["vc_m_min"].max()], [cuts["f_mm_rev"].max()]
        feeds[0] *= _FEED_REACH
        for shares in itertools.product((0.02, 0.3), repeat=len(self.sizes)):
            given = {n: sizes[n][1] * share for n, share in zip(self.sizes, shares, strict=True)}
            book = self.cutter.cut({MATERIAL: self.material, **given})
            diameter_mm = given.get("diameter_mm", tool.diameter_mm)
            speeds.append(book.most_rpm * math.pi * diameter_mm / 1000)
            feeds.append(book.f_mm_rev)
        return {
            name: (float(_LIGHTEST_SHARE * min(cuts[name].min(), *tops)), float(max(tops)))
            for name, tops in (("vc_m_min", speeds), ("f_mm_rev", feeds))
        } | sizes

    def _givens(self, cuts: Cuts) -> list[dict[str, Any]]:
        rows = np.column_stack(list(cuts.values())).tolist()
        return [{MATERIAL: self.material, **dict(zip(cuts, row, strict=True))} for row in rows]
