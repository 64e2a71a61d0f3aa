"""An answer with no advice, and its reason."""

from typing import Literal, NamedTuple

from edgeopt.cutting.overrides import Overrides

HoldReason = Literal[
    "stale",
    "not_cutting",
    "synchronized",
    "unknown_tool",
    "missing_input",
    "out_of_range",
    "infeasible",
    "device_error",
    "model_error",
    "inconsistent",
    "not_following",
    "internal_error",
    "paused",
]


class Hold(NamedTuple):
    """With no `fall_back`, that of the last advice stands."""

    reason: HoldReason
    detail: str
    fall_back: Overrides | None = None
