"""What goes into a simulation and what comes out of it, with a row for each straight segment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Records = np.ndarray[Any, np.dtype[np.void]]
Progress = Callable[[int, int], None]

STRIPS = 16
SKIM_MM = 0.02  # a thinner wall is the rounding of a path that was cut before
ALARM_MM = 0.05  # material must reach so far into a tool before anyone is warned


class Segments(NamedTuple):
    """The tip's path in running order, in mm. A NaN, or a tool of -1, cuts nothing."""

    start: Floats
    end: Floats
    tool: NDArray[np.integer[Any]]
    is_probe: NDArray[np.bool_]  # it is measured, and removes nothing


# With no depth and not clear, a segment is too near to material to tell.
ENGAGEMENT = np.dtype(
    [
        ("volume_mm3", np.float32),
        ("ap_mm", np.float32),
        ("mean_ap_mm", np.float32),  # times ae, no less than the cut's cross-section
        ("contact_low_mm", np.float32),  # above the tip
        ("contact_high_mm", np.float32),
        ("ae_mm", np.float32),
        ("ae_offset_mm", np.float32),  # from the engaged band to the nearer side of the tool
        ("diameter_mm", np.float32),  # on a lathe, the largest in contact
        ("band_mm", np.float32, 2),  # its two ends, leftwards from the axis, with no margin
        ("strip_depths", np.uint8, STRIPS),  # across the tool from its right, in 255ths of ap
        ("is_end_cutting", np.bool_),
        ("is_clear", np.bool_),
        ("is_in_stock", np.bool_),
        ("is_too_deep", np.bool_),
    ]
)
Engagement = Records
