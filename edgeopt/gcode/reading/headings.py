"""The comments that name a program's operations, such as (2D Pocket1)."""

import re
from functools import lru_cache

import numpy as np

from edgeopt.gcode.moves import Motion
from edgeopt.gcode.reading.program import Program
from edgeopt.importers.text import words_in

_MOST_COMMENTS, _LONGEST, _MOST_WORDS = 20_000, 80, 12
_ALONE = re.compile(r"\s*N?\d*\s*")
_CALLS_TOOL = re.compile(r"(?<![A-Z])(?:T ?\d|M ?0?6(?!\d))")
_LABEL = re.compile(
    r"(?:begin |start )?(?:(?:operation|tool ?path)(?: name)?|op\.?|no\.)\s*\d*\s*[:=,-]+\s*(.+)",
    re.I,
)
_NO_NAME = re.compile(
    r"[=:]|[.,]$|^[T#]\d|\bDIA|\d[./]\d+[./]\d|\w\.[a-z]{2,4}$|tool ?change"
    r"|^(?:begin|end|start|first|initial|finish oper|program|project|post|created|date|file|when"
    r"|edgeopt|coolant|spindle|tool\b|set(?:up)?\b|stock|material|units?\b|metric|inch|machin[ei]"
    r"|layer|pass\b|path\b|retract|rapid|plunge|move|approach|engage|cutting$|depart)",
    re.I,
)
_WORD = re.compile(r"[^\W\d_]{3}")
_BESIDE_TOOL, _PLAIN, _LABELLED = range(3)


def headings(program: Program) -> dict[int, str]:
    """By the line of the next feed move. Of several, the likeliest and then the last."""
    source, moves = program.source, program.moves
    lines = np.unique(moves["line"][moves["motion"] != Motion.RAPID])
    at = source.starts.searchsorted([offset for offset, _ in source.comments], "right")
    after, best = lines.searchsorted(at), dict[int, tuple[int, str]]()
    for row in np.flatnonzero(~np.isin(at, lines) & (after < len(lines)))[:_MOST_COMMENTS]:
        (offset, text), code = source.comments[row], source.line(at[row] - 1)
        rank, name = _name(source.data[offset : offset + len(text)])
        if not _ALONE.fullmatch(code):
            rank, name = _BESIDE_TOOL, name if _CALLS_TOOL.search(code) else ""
        line = int(lines[after[row]])
        if name and (line not in best or rank >= best[line][0]):
            best[line] = rank, name
    return {line: name for line, (_, name) in best.items()}


@lru_cache(maxsize=1024)
def _name(comment: bytes) -> tuple[int, str]:
    text = re.sub(r"(?i)^MSG *\(", "", words_in(comment)[: 4 * _LONGEST])
    text = " ".join(text.strip('();*-=" \t\r').split())
    if labelled := _LABEL.fullmatch(text):
        return _LABELLED, labelled[1][:_LONGEST]
    is_short = len(text) <= _LONGEST and text.count(" ") < _MOST_WORDS
    return _PLAIN, text if is_short and _WORD.search(text) and not _NO_NAME.search(text) else ""
