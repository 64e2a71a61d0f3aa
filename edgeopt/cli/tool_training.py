"""The part of `train` that starts from a tool's mechanics."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgeopt.cli.common import parse_pairs, parse_values, print_table
from edgeopt.errors import InputError
from edgeopt.models.training.corrected import SOURCE, only
from edgeopt.models.training.table import Table
from edgeopt.models.training.train import Trained, train
from edgeopt.service.tool_training import limits_passed, load_tools, prior_of, recipe_text

_SUSPECT_FACTOR = 2.0


class ToolTraining:
    def __init__(
        self,
        config: Path,
        tool: str,
        material: str | None,
        values: list[str] | None,
        ties: list[str] | None,
    ) -> None:
        self.config = load_tools(config)
        self.prior = prior_of(self.config, tool, material, parse_pairs(ties, "--tie"))
        self.fixed = {name: self._number(name, text) for name, text in parse_values(values).items()}

    def _number(self, name: str, text: str) -> float:
        if name not in (known := self.prior.readable):
            raise InputError(f"--set {name}: the mechanics of this tool read {', '.join(known)}.")
        with suppress(ValueError):
            if 0 <= float(text) < math.inf:
                return float(text)
        raise InputError(f'--set {name} is "{text:.40}", which is no number from 0 up.')

    def outcome(self, table: Table, trained: Trained, model: Path) -> dict[str, Any]:
        """The recipe, and the errors of `train` with no tool, where it has enough cuts."""
        alone: dict[str, float | None] = dict.fromkeys(trained.scores)
        for name, score in trained.scores.items():
            if SOURCE not in score.structure:
                alone[name] = score.mape_percent
                continue
            with suppress(InputError):
                alone[name] = train(only(table, [name])).scores[name].mape_percent
        recipe = recipe_text(self.config, self.prior, table, trained.metadata, model)
        return {"data_alone_mape_percent": alone, "recipe": recipe}

    def warnings(self, table: Table, trained: Trained) -> list[str]:
        stored, prior, warnings = trained.metadata.scores, self.prior, []
        for name in trained.scores:
            factor = stored[name].get("factor", 1.0)
            if not prior.source_of(name):
                warnings.append(
                    f"The mechanics have no {name}, so the model covers only the table's cuts. If "
                    f"it is proportional to one of theirs, say so, as in --tie {name}=power_kw."
                )
            elif name not in prior.ties and max(factor, 1 / factor) > _SUSPECT_FACTOR:
                warnings.append(
                    f"{name} is {factor:.2g} times what the mechanics give. Check the tool, the "
                    "material and the units."
                )
        if passed := limits_passed(self.config, prior, table, trained):
            warnings.append(
                f"Most of these cuts break the tool's own {', '.join(passed)}, so none like them "
                "will be advised. Loosen a limit only if you know that they were sound."
            )
        return warnings

    def print_scores(self, trained: Trained, outcome: dict[str, Any]) -> None:
        def percent(error: float | None) -> str:
            return "-" if error is None else f"{error:.1f} %"

        stored = trained.metadata.scores
        print_table(
            ["output", "error", "mechanics alone", "data alone", "bounds hold", "factor"],
            [
                [
                    name,
                    percent(score.mape_percent),
                    percent(stored[name].get("mechanics_mape_percent")),
                    percent(outcome["data_alone_mape_percent"][name]),
                    f"{score.coverage:.0%}",
                    stored[name].get("factor", "-"),
                ]
                for name, score in trained.scores.items()
            ],
        )
        carried: dict[str | None, list[str]] = {}
        for name in (name for name in stored if name not in trained.scores):
            carried.setdefault(stored[name]["corrected_by"], []).append(name)
        for leader, names in carried.items():
            how = f", corrected by {leader}" if leader else " alone"
            print(f"From the mechanics{how}: {', '.join(names)}.")

    def print_recipe(self, outcome: dict[str, Any]) -> None:
        print(
            f"\nAdd this to {self.config.path}, and name it in a machine's tools in place of "
            f"{self.prior.tool.name}. The limits are the tool's own in this cut.\n\n"
            f"{outcome['recipe']}"
        )
