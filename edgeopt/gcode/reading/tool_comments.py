"""Which comments tell of which tool."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from edgeopt.gcode.moves import Motion, Moves, ToolNote
from edgeopt.gcode.reading.remarks import TOOL_NUMBER, Remark, required_tools
from edgeopt.gcode.reading.source import Source
from edgeopt.gcode.reading.spindle import without_offset
from edgeopt.gcode.reading.tool_motion import typed_by_motion
from edgeopt.gcode.reading.tool_sizes import Place, Sizes, Told, agreed, told_by
from edgeopt.importers.libraries.descriptions import substrate_in
from edgeopt.importers.text import byte_for_byte, words_in
from edgeopt.units import INCH_MM

_NAME = r"0*(\d{1,12}(?:\.\d+(?= ))?)"
_OWNERS = (
    re.compile(rf"^\W*(?:TOOLS?: *)?T[ =\"]*{_NAME}(?![\d/]|\.\d)"),
    re.compile(
        r"^\W*TOOL(?: NO\.?| NUMBER)?[ #:=-]*T?0*(\d{1,12})(?![\d./\"]| ?(?:MM|IN(?:CH)?)\b)"
    ),
    re.compile(r"\bTOOL - (\d{1,8})\b"),  # Mastercam
    re.compile(r"^.* - TOOL: (\d{1,8}) - "),  # Fusion, for Marlin, after an operation's name
    re.compile(r"^\W*#(\d{1,8})(?= +D=)"),  # Fusion, for a Heidenhain
    re.compile(r"^\W*(\d{1,8}) = (?=\D*[A-Z]{3})"),  # Vectric's list
    re.compile(r"^\W*T?=?\"([^\"]{1,64})\"(?= +D=)"),
    re.compile(r"[;,] *T0*(\d{1,8}) *\)$"),
)
_MAY_BE_OWNED = re.compile(rb"T[ =\"]*\d|TOOL|= |D=")
# "DRILL 4X .128 HOLES" tells of the work, not of the tool. Estlcam numbers its operations.
_OPERATION = re.compile(
    r"[(; ]*(?:ROUGH|FINISH|DRILL \d+X|PRE-|SPOT \d|MILL |REAM |DEBURR|NO\. \d+[^:]*:)"
)
# These hold for the cuts that follow them. Each is put into the words of other comments.
_RECORDS = (
    (r"TOOL/MILL *,([\d. ]+),([\d. ]+),[\d. ]+, *0*\.?0* *(?:\).*)?$", r"END MILL D=\1 R=\2"),
    (r"TOOL/MILL *,[\d. ]+,[\d. ]+,[\d. ]+,.*", "V-BIT"),  # the size is that of its tip
    (r"TOOL/DRILL *,([\d. ]+),([\d. ]+).*", r"DRILL D=\1 ANGLE=\2"),
    (r"TOOL/CDRILL\b.*", "CENTER DRILL"),
    (r"TOOL/.*", ""),
    (r"COMPENSATED TOOL PATH\. DIAMETER: ([\d.]+).*", r"TOOL D=\1MM"),  # FreeCAD
)
_MAY_BE_RECORD = re.compile(rb"\W*(?:TOOL/|COMPENSATED TOOL PATH\. D)")
_TOOL_DEF = re.compile(rb"TOOL DEF +(\d{1,8})\b[^\n]{0,40}? R *\+?(\d{1,4}(?:[.,]\d{1,6})?)")
_CALL = re.compile(rb'T(?:OOL CALL)?[ =]*(?:0*(\d{1,12})|"([^"\n]{1,64})")')
_LOWEST_Z = re.compile(r"\bZMIN=([-+]?\d{1,6}(?:\.\d*)?)")
_D_WORD = re.compile(r"\bD0*(\d+)\b(?![.,]\d)")
_MESSAGE = re.compile(r'MSG *\( *"(.*)" *\)')
_IDLE = re.compile(
    r"[ N\d]*(?:(?:M0?[159]|G(?:0?0|1[78]|2[018]|4[09]|53|80|9[014])|[XYZUW]0\.?0*)(?![\d.]) *)*"
)
_LINES_BEFORE, _LINES_AFTER = 10, 2
_HEADER_LINES, _LONGEST = 60, 300
_MOST_READ, _MOST_UNTYPED = 2000, 30
_LEAST_RADIUS = 0.02  # a smaller R in TOOL DEF is wear


class Comment(NamedTuple):
    text: str
    line: int | None  # from 1


def tool_notes(
    source: Source,
    names: list[str],
    remarks: dict[int, Remark],
    is_inch: bool,
    is_lathe: bool,
    moves: Moves,
) -> list[ToolNote]:
    comments = _Comments(source, is_inch, is_lathe)
    owned, records = comments.owned(), _records(source, moves)
    calls = _calls(source, is_lathe)
    for at, remark in remarks.items():
        if remark.is_change and remark.tool:
            calls[remark.tool].append(at)
    has_one = len(names) < 2 - is_lathe and len(required_tools(source)) < 2
    header = range(_HEADER_LINES if has_one else 0)
    if not names:  # the comments may still give the one tool a number
        sized = [name for name, own in owned.items() if comments.has_size(own)]
        names, calls = sized if len(sized) == 1 else ["1"], defaultdict(list)
        if len(sized) > 1:
            owned, header = defaultdict(list), range(0)
    else:
        owned |= _renumbered(names, owned, moves, is_inch)
    notes = []
    for place, name in enumerate(names):
        own = [*owned[name], *records[place]]
        if re.search("[A-Z]{2}", name):
            own.insert(0, Comment(name, None))
        notes.append(comments.note(name, own, calls[name], header))
    return notes if is_lathe else _with_motion(notes, moves)


class _Comments:
    def __init__(self, source: Source, is_inch: bool, is_lathe: bool) -> None:
        self._source, self._is_lathe = source, is_lathe
        self._told = cache(lambda text, place: told_by(text, place, is_inch, is_lathe))

    def owned(self) -> dict[str, list[Comment]]:
        """By tool, the comments that have its number, without that number."""
        source, owned, seen = self._source, defaultdict(list), set()
        for offset, raw in source.comments:
            if raw not in seen and len(raw) < _LONGEST and _MAY_BE_OWNED.search(raw):
                seen.add(raw)
                text, line = self._text(offset, raw), source.line_at(offset) + 1
                if owner := _owner(text):
                    name = without_offset(owner[1], self._is_lathe)
                    rest = text.replace(owner[0], " ", 1)
                    rest = _D_WORD.sub(partial(_unless_offset, name), rest)
                    owned[name].append(Comment(rest, line))
        for found in _TOOL_DEF.finditer(source.code) if source.dialect == "heidenhain" else ():
            if (radius := float(found[2].replace(b",", b"."))) >= _LEAST_RADIUS:
                line = source.line_at(found.start()) + 1
                owned[found[1].decode()].append(Comment(f"TOOL DIA. - {2 * radius:g}", line))
        return owned

    def has_size(self, own: list[Comment]) -> bool:
        return self._is_too_much(own) or any(self._told(t, Place.OWN).has_size for t, _ in own)

    def _is_too_much(self, comments: list[Comment]) -> bool:
        """One that is not read may contradict the others, so then none counts."""
        return self._told.cache_info().currsize + len({text for text, _ in comments}) > _MOST_READ

    def note(self, name: str, own: list[Comment], calls: list[int], header: range) -> ToolNote:
        """A comment that only stands near a call counts if the tool's own ones leave a gap."""
        windows = [range(_idle_from(self._source, at), at + _LINES_AFTER) for at in calls]
        on_calls = self._on(range(at, at + 1) for at in calls)
        beside, above = [*self._on(windows)], [*self._on([header])]
        if self._is_too_much([*own, *beside, *above]):
            return ToolNote(name, {}, None)
        sure = [*self._read(own, Place.OWN), *self._read(on_calls, Place.ON_CALL)]
        nearby = [[*self._read(each, Place.NEAR)] for each in (beside, above)]
        for near in nearby:
            has_size = self._is_lathe or any(told.diameters_mm for told, _ in sure)
            if not (has_size and any(told.kind for told, _ in sure)):
                sure += [each for each in near if each[0].has_size]
        sizes, named_as = agreed([told for told, _ in sure])
        if "type" in sizes:  # one that gives the same tool may say more of it
            for told, _ in (each for near in nearby for each in near):
                if told.diameters_mm and _is_same(agreed([told])[0], sizes):
                    sizes = agreed([told])[0] | sizes
        # A comment that only stands near the call can make the tool HSS, but not carbide.
        others = beside if calls else above
        if any(substrate_in(each.text) == "hss" for each in (*own, *others)):
            sizes["substrate"] = "hss"
        elif any(substrate_in(each.text) for each in own):
            sizes["substrate"] = "carbide"
        lines = [line for told, line in sure if told.has_size] + [line for _, line in sure]
        return ToolNote(name, sizes, next(iter(lines), None), named_as)

    def _read(self, comments: Iterable[Comment], place: Place) -> Iterator[tuple[Told, int | None]]:
        for text, line in comments:
            if place == Place.OWN or self._is_lathe or not _OPERATION.match(text):
                told = self._told(text, place)
                if told.kind or told.has_size or (told.details and place > Place.NEAR):
                    yield told, line

    def _on(self, windows: Iterable[range]) -> Iterator[Comment]:
        """The comments on these lines that have no tool's number, each text once."""
        source, seen = self._source, set()
        for lines in windows:
            ends = (source.starts[min(at, source.line_count)] for at in (lines.start, lines.stop))
            first, stop = (bisect_left(source.comments, (end,)) for end in ends)
            for offset, raw in source.comments[first:stop]:
                if raw not in seen and not _MAY_BE_RECORD.match(raw):
                    seen.add(raw)
                    if not _owner(text := self._text(offset, raw)):
                        yield Comment(TOOL_NUMBER.sub(" ", text), source.line_at(offset) + 1)

    def _text(self, offset: int, raw: bytes) -> str:
        written = self._source.data[offset : offset + len(raw)]
        text = words_in(written)[:_LONGEST].upper().strip()
        return _MESSAGE.sub(r"\1", text)  # its closing quote is no inch mark


def _owner(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in _OWNERS)), None)


def _unless_offset(tool: str, word: re.Match[str]) -> str:
    """D1, or the tool's own number after D, may be the number of an offset."""
    return " " if word[1] in ("1", tool) else word[0]


def _is_same(one: Sizes, other: Sizes) -> bool:
    return all(one.get(key) == other.get(key) for key in ("type", "diameter_mm"))


def _renumbered(
    names: list[str], owned: dict[str, list[Comment]], moves: Moves, is_inch: bool
) -> dict[str, list[Comment]]:
    """People change a T word and not Fusion's header, whose ZMIN still shows which tool it is."""
    called = set(names)
    spare = {
        name: round(float(lowest[1]), 3)
        for name, own in owned.items()
        if own and name not in called and (lowest := _LOWEST_Z.search(own[0].text))
    }
    if not spare:
        return {}
    lowest_mm = np.full(len(names) + 1, np.inf)
    np.fmin.at(lowest_mm, moves["tool"], moves["end"][:, 2])
    depths = [round(z / (INCH_MM if is_inch else 1), 3) for z in lowest_mm[:-1].tolist()]
    counts = Counter(depths), Counter(spare.values())
    by_depth = {z: name for name, z in spare.items() if counts[0][z] == counts[1][z] == 1}
    return {
        name: owned[by_depth[z]]
        for name, z in zip(names, depths, strict=True)
        if z in by_depth and not owned.get(name)
    }


def _records(source: Source, moves: Moves) -> dict[int, list[Comment]]:
    """By a tool's place, the last record before each of its cuts, if no other tool cut between."""
    found = [(at, raw) for at, raw in source.comments if _MAY_BE_RECORD.match(raw)]
    records: dict[int, list[Comment]] = defaultdict(list)
    if not found:
        return records
    lines = source.starts.searchsorted([at for at, _ in found], "right")
    cuts = moves[["line", "tool"]][moves["motion"] != Motion.RAPID]
    places, firsts = np.unique(lines.searchsorted(cuts["line"], "right") - 1, return_index=True)
    for place, tool in zip(places.tolist(), cuts["tool"][firsts].tolist(), strict=True):
        text = byte_for_byte(found[place][1][:_LONGEST]).lstrip("(; ")
        words = (m.expand(words) for form, words in _RECORDS if (m := re.match(form, text)))
        if place >= 0:
            records[tool].append(Comment(next(words, ""), int(lines[place])))
    return records


def _calls(source: Source, is_lathe: bool) -> dict[str, list[int]]:
    """The lines of each tool's changes. A T with no change beside it only readies the tool."""
    calls: dict[str, list[int]] = defaultdict(list)
    change = r"[LM]0?6(?!\d)" if source.dialect == "siemens" else r"M0?6(?!\d)"
    has_change = not is_lathe and source.dialect != "heidenhain" and source.has(change.encode())
    before = None
    for word in _CALL.finditer(source.code):
        if (at := source.line_at(word.start())) == before:
            continue  # the second T of a line is the next tool
        before = at
        lines = (source.line(i) for i in range(at, min(at + 2, source.line_count)))
        own, following = [*lines, ""][:2]
        is_changed = re.search(change, own) or (
            "T" not in following and re.search(change, following)
        )
        if is_changed or not has_change:
            calls[without_offset(byte_for_byte(word[1] or word[2]), is_lathe)].append(at)
    return calls


def _idle_from(source: Source, at: int) -> int:
    """The first of the lines just above that only stop things, set modes or go home."""
    first = at
    while first > max(at - _LINES_BEFORE, 0) and _IDLE.fullmatch(source.line(first - 1)):
        first -= 1
    return first


def _with_motion(notes: list[ToolNote], moves: Moves) -> list[ToolNote]:
    untyped = [
        place
        for place, note in enumerate(notes)
        if not (note.named_as or "type" in note.sizes) and "diameter_mm" in note.sizes
    ]
    if untyped:
        rows = np.flatnonzero(moves["motion"] != Motion.RAPID)
        rows = rows[np.argsort(moves["tool"][rows], kind="stable")]
        starts = moves["tool"][rows].searchsorted(np.arange(len(notes) + 1))
        for place in untyped[:_MOST_UNTYPED]:
            cuts = moves[rows[starts[place] : starts[place + 1]]]
            sizes = typed_by_motion(notes[place].sizes, cuts)
            notes[place] = notes[place]._replace(sizes=sizes)
    return notes
