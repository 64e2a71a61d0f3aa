"""What a lathe's tool is, where nobody has said so, by the way that it is used."""

import re
from typing import Literal

import numpy as np

from edgeopt.gcode.moves import Mark, Motion
from edgeopt.gcode.reading import Program
from edgeopt.importers.text import byte_for_byte

_ANOTHER_KIND = re.compile(
    r"THREAD|GEWINDE|ROSCA|FILET|KNURL|NDEL\b|DRILL|BOHRER|\bTAP(?!ER)|REAM|MILL|BROACH|BURNISH"
    r"|ROLL|\bFORM\b|PULL|BAR ?(?:STOP|FEED)|STOCK ?STOP|PROBE"
)
_BLADE = re.compile(r"GROOV|PARTING|PART.?OFF|CUT.?OFF|STECH")
_SAME_MM = 1e-3
_ON_AXIS_MM = 0.05
_MOST_ON_AXIS = 0.1  # of its way: a facing pass may begin or end there, but a drill stays
_KNURLS_MM_REV = 1.0  # a faster feed cuts a thread, or rolls something
_CHAMFER_MM = 3.0  # a blade goes so far sideways, to break an edge or to clean a groove's floor
_LINES_BEFORE = 8


def type_by_use(program: Program, place: int) -> Literal["turning", "parting"] | None:
    moves = program.moves
    is_its = moves["tool"] == place
    rows = np.flatnonzero(is_its & (moves["motion"] != Motion.RAPID))
    if not program.is_lathe or (moves["marks"][rows] & Mark.SYNCHRONIZED).any():
        return None
    cuts = moves[rows[(moves["marks"][rows] & Mark.UNKNOWN == 0) & (moves["length_mm"][rows] > 0)]]
    across_mm, sideways_mm, along_mm = abs(cuts["end"] - cuts["start"]).T
    is_turned = (cuts["marks"] & (Mark.PER_REV | Mark.SURFACE_SPEED) > 0) & (cuts["n_rpm"] > 0)
    is_on_axis = np.maximum(abs(cuts["start"][:, 0]), abs(cuts["end"][:, 0])) < _ON_AXIS_MM
    is_too_fast = cuts["f_mm_min"] > _KNURLS_MM_REV * cuts["n_rpm"]
    comments = _comments_on(program, place)
    if not len(cuts) or not is_turned.all() or _ANOTHER_KIND.search(comments):
        return None
    if is_too_fast.all() or (sideways_mm > _SAME_MM).any():
        return None
    if along_mm[is_on_axis].sum() > _MOST_ON_AXIS * cuts["length_mm"].sum():
        return None
    if _BLADE.search(comments):
        return "parting"
    if (along_mm > _CHAMFER_MM).any():
        # A knurl or a drill off the centre goes along, and comes back the same way.
        return None if _only_goes_back(moves[is_its]) else "turning"
    if not (across_mm > _SAME_MM).any():
        return None
    return "parting" if _only_goes_back(moves[is_its]) else "turning"


def _only_goes_back(moves: np.ndarray) -> bool:
    """Whether its longest cuts end by a move back along them, as in a groove or a hole."""
    moves = moves[moves["length_mm"] > 0]
    steps = (moves["end"] - moves["start"]) / moves["length_mm"][:, None]
    is_feed = moves["motion"] != Motion.RAPID
    turns = np.append(np.einsum("ij,ij->i", steps[:-1], steps[1:]), -1.0)
    is_long = is_feed & (moves["length_mm"] >= 0.5 * moves["length_mm"][is_feed].max())
    is_back = turns < -0.999
    is_straight_on, has_come_back = turns > 0.999, np.roll(is_back, 1)
    return bool((is_back | is_straight_on | has_come_back)[is_long].all())


def _comments_on(program: Program, place: int) -> str:
    """From a little before each of its calls, to its last cut after that."""
    moves, source, texts = program.moves, program.source, []
    rows = np.flatnonzero(moves["motion"] != Motion.RAPID)
    for run in np.split(rows, np.flatnonzero(np.diff(moves["tool"][rows])) + 1):
        if moves["tool"][run[0]] == place:
            others = np.flatnonzero(moves["tool"][: run[0]] != place)
            called = int(moves["line"][others[-1] + 1 if len(others) else 0])
            after = int(moves["line"][others[-1]]) if len(others) else called - _LINES_BEFORE
            lines = {*range(max(min(after, called - 1), 0), called), *(moves["line"][run] - 1)}
            lines |= {*range(called, int(moves["line"][run[0]]))}
            texts += [source.comments_on(line) for line in sorted(lines)]
    number = re.escape(program.tools[place].number)
    listed = (byte_for_byte(text) for _, text in source.comments)
    texts += [text for text in listed if re.search(rf"\bT(?:OOL)?\W*0*{number}(?:\d\d)?\b", text)]
    return " ".join(texts)
