"""The trace: a row of plain numbers for each move, as the interpreter makes it."""

import math

import numpy as np
from numpy.typing import NDArray

from edgeopt.gcode.moves import Mark

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
NO_ARC = (math.nan, math.nan, math.nan, math.nan, 1.0)  # I, J, K, R and turns
RAPID, LINE, CLOCKWISE, COUNTERCLOCKWISE, DRILL = range(5)
UNKNOWN, SYNCHRONIZED = int(Mark.UNKNOWN), int(Mark.SYNCHRONIZED)
KEEP_FEED, KEEP_WHOLE, STOPS = int(Mark.KEEP_FEED), int(Mark.KEEP_WHOLE), int(Mark.STOPS)
POSITIONING = int(Mark.POSITIONING)
TOOL_CHANGE, FEED_BEFORE = int(Mark.TOOL_CHANGE), int(Mark.FEED_BEFORE)
# Two more bits, which only the trace has.
JOINT = 2**14  # this move follows a corner that may take either line's F
RESTART = 2**15  # this move follows an N word or a tool change


class Column:
    """Of a row of the trace. HIDDEN has a bit for each coordinate of START and END in doubt."""

    INDEX, KIND, MARKS, NORMAL, FEED, SERIAL, SETTING, WAIT, HIDDEN = range(9)
    START, END, CENTRE = slice(9, 12), slice(12, 15), slice(15, 18)
    RADIUS, TURNS, FEED_INDEX, COUNT = 18, 19, 20, 21
    DEGREES = RADIUS  # by which the rotary axes turn in a straight move
