"""What there is to draw, as plain data."""

from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
PointKind = Literal["programmed", "current", "target", "recommended"]


class Edge(NamedTuple):
    """`excess` is above 0 on the forbidden side."""

    label: str
    kind: Literal["limit", "machine", "override", "coverage"]
    excess: Values
    is_binding: bool


class Window(NamedTuple):
    """The n-f plane of one cut. Grids have a row for each f and a column for each n."""

    title: str
    n_rpm: Values
    f_mm_min: Values
    objective: Values
    objective_label: str
    objective_format: str
    edges: Sequence[Edge]
    avoid_rpm: Sequence[tuple[float, float]]
    points: Mapping[PointKind, tuple[float, float]]
    feed_unit: str = "mm/min"
    chatter_rpm: Sequence[tuple[float, float]] = ()  # at this depth, by the tool's modes
    chatter_margin_rpm: Sequence[tuple[float, float]] = ()


class LobeDiagram(NamedTuple):
    """Depths are in `unit`. `advised` is the deepest cut that advice allows, margins included."""

    title: str
    unit: str
    n_rpm: Values
    limit: Values
    advised: Values
    flute_length: float
    depth: float | None


class Series(NamedTuple):
    """NaN leaves a gap. `band` is a lower and an upper bound."""

    label: str
    kind: Literal["measured", "recommended", "programmed", "predicted", "limit", "threshold"]
    epoch_s: Values
    values: Values
    band: tuple[Values, Values] | None = None


class Trends(NamedTuple):
    """Each panel's series, by its title."""

    panels: Mapping[str, Sequence[Series]]
    zone: tzinfo = UTC


class DailySavings(NamedTuple):
    days: Sequence[str]
    saved_s: Sequence[float]
    could_save_s: Sequence[float]


Picture = Window | LobeDiagram | Trends | DailySavings
