"""What has been learned of one tool on one machine, as the table `tool_memories` keeps it."""

from dataclasses import dataclass, field
from typing import Any

from edgeopt.control.cut_log import LastCut
from edgeopt.control.estimate import Estimate
from edgeopt.control.journal import Journal
from edgeopt.control.wear import WearFilter


@dataclass
class ToolMemory:
    """`wiring` stands for how the recipe reads the model. Earlier releases stored none."""

    model: str
    wiring: str | None
    wear: WearFilter | None = None
    life_min: float | None = None
    biases: dict[str, Estimate] = field(default_factory=dict)
    materials: dict[str, Estimate] = field(default_factory=dict)  # the last that it cut comes last
    last_cut: LastCut | None = None
    journal: Journal = field(default_factory=Journal)

    def stored(self) -> dict[str, Any]:
        return vars(self) | {
            "wear": self.wear.stored() if self.wear else None,
            "biases": {name: vars(bias) for name, bias in self.biases.items()},
            "materials": {name: vars(bias) for name, bias in self.materials.items()},
            "journal": self.journal if self.journal.entries else None,
        }
