"""What comments tell the operator: to change the tool, or to do something to the part."""

import re
from itertools import groupby
from typing import NamedTuple

from edgeopt.gcode.reading.source import Source
from edgeopt.importers.text import byte_for_byte

# "TOOL 2" names a tool, and "TOOL 2 MM" or "TOOL 1/4" gives a size.
TOOL_NUMBER = re.compile(
    r"\b(?:T|TOOL(?: ?CHANGE)?(?: TO)?(?: NO\.?| NUMBER)?[ #:=]*T?)0*(\d{1,8})"
    r"(?![\dA-Z/\"]|[.,]\d| *(?:MM|IN(?:CH)?)\b)"
)
_CUTTER = r"(?:TOOL|BIT|CUTTER|(?:END ?)?MILL|DRILL|T\d+)\b"
_CHANGE = re.compile(
    r"TOOL[ _-]?CHANGE(?!R| POS)|(?<![A-Z])M0?6(?: *T\d| *\)|$)|\bT\d+ *M0?6\b|CHANGE TO\b"
    rf"|\b(?:CHANGE|SWAP|SWITCH|REPLACE|LOAD|INSTALL|MOUNT|PUT IN)\b.*{_CUTTER}"
    rf"|^\W*(?:MSG\W*)?(?:PLEASE )?(?:INSERT|FIT)\b.*{_CUTTER}|WERKZEUGWECHSEL"
    r"| - TOOL: \d+ - "  # Fusion's post for Marlin
)
_TURNED_OVER = (
    r"FLIP|\bTURN\w* (?:THE|IT|OVER|A?ROUND|PART|STOCK|END|180)\b|RE-?(?:CLAMP|CHUCK|POSITION)"
    r"|UMSPANN|WENDEN|UMDREH"
)
_TURNS_PART = re.compile(_TURNED_OVER)
_OF_PART = re.compile(
    rf"{_TURNED_OVER}|CLAMP|CHUCK|\bVI[SC]E|FIXTURE|\bJAWS?\b|PALLET|WORK ?PIECE|SET[ -]?UP"
    r"|\bPARTS?\b(?![ -]*(?:OFF|NO\b|NAME|NUM|#))|\bSTOCK\b(?! TO LEAVE| ALLOW| LEFT)|\bTEIL|WERKST"
    r"|\b(?:ROTATE|REVERSE|INVERT|INDEX|SLIDE|SHIFT|PULL|UNLOAD|BLANK|BILLET|BOARD|SHEET)\b"
    r"|RE-?ZERO|\bSIDE[ _-]?[2-6B]\b|(?:SECOND|2ND|OTHER|BACK|OPPOSITE|NEXT) ?(?:SIDE|END\b)"
)
_OUTLINE = re.compile(r"\W*NO\. \d+(?: PART MACHINING)?: PART \d+\W*")  # an operation of Estlcam
_TOOL_WORDS = re.compile(
    r"MSG|MANUAL(?:LY)?|PLEASE|NOW|BEGIN|END|START|CYCLE|PRESS|RESUME|CONTINUE|PAUSE|STOP|WAIT"
    r"|OPT(?:IONAL)?|PROGRAM|CHECK|CHIPS|THE|AN|AND|THEN|TO|FOR|FROM|IN|OF|WITH|NEXT|NEW|NO|NUMBER"
    r"|(?:TOOL)?CHANGE|SWAP|SWITCH|REPLACE|LOAD|INSTALL|MOUNT|PUT|INSERTS?|FIT|WERKZEUGWECHSEL"
    r"|TOOL|BIT|CUTTER|(?:END)?MILL|(?:SPOT)?DRILL|TAP|EM|FLAT|SQUARE|FACE|(?:BALL|BULL)?(?:NOSE)?"
    r"|CHAMFER|SPOT|VBIT|ENGRAVING|(?:UP|DOWN)(?:CUT)?|SPIRAL|COMPRESSION|STRAIGHT|CARBIDE|HSS"
    r"|MM|INCH|DIA(?:METER)?|DEG(?:REES?)?|FL(?:UTES?)?|CR|ZMIN|TC|SPINDLE|COOLANT|OFF|[A-Z]"
)
_MAY_TELL = re.compile(rb"[A-Z]{3}|[TM]\d")
_WAITS = re.compile(r"(?<![A-Z_])M *0*[06](?![\d.])|\bSTOP\b")
_LONGEST, _HEAD = 300, 100


class Remark(NamedTuple):
    tool: str | None  # the number of the one tool that it names
    is_change: bool
    is_only_of_tools: bool
    is_of_part: bool
    turns_part: bool


def is_only_of_tools(text: str) -> bool:
    """A word that is not known, in whatever language, may ask for anything."""
    return text.isascii() and all(map(_TOOL_WORDS.fullmatch, re.findall("[A-Z]+", text)))


def remarks_of(source: Source) -> dict[int, Remark]:
    """By line, for the comments that speak of a tool or of the part."""
    texts = {text for _, text in source.comments if _MAY_TELL.search(text)}
    telling = {text for text in texts if _tells(byte_for_byte(text[:_LONGEST]))}
    lines = sorted({source.line_at(at) for at, text in source.comments if text in telling})
    remarks = {at: _remark(source.comments_on(at)[:_LONGEST], source.line(at)) for at in lines}
    for listed in _tool_lists(source, remarks):
        remarks |= {at: remarks[at]._replace(is_change=False) for at in listed}
    return remarks | _changes_by_name(source, remarks)


def required_tools(source: Source) -> dict[str, int]:
    """Estlcam's list of tools, which have names and no numbers, with the line of each."""
    tools: dict[str, int] = {}
    heading = next((at for at, text in source.comments[:_HEAD] if b"REQUIRED TOOLS:" in text), None)
    if heading is not None:
        first = source.line_at(heading) + 1
        for at in range(first, min(first + _HEAD, source.line_count)):
            if not (source.is_blank(at, at + 1) and (name := _name(source.comments_on(at)))):
                break
            tools.setdefault(name, at)
    return tools


def _changes_by_name(source: Source, remarks: dict[int, Remark]) -> dict[int, Remark]:
    """The list's first tool begins the work, if the changes follow the rest of the list."""
    if len(listed := required_tools(source)) < 2 or source.has(rb"T *\d"):
        return {}
    changes = [at for at, remark in remarks.items() if remark.is_change]
    names = {at: _name(source.comments_on(at).partition("CHANGE TOOL:")[2]) for at in changes}
    first = next(iter(listed))
    if [*dict.fromkeys([first, *names.values()])] != [*listed]:
        return {}
    named = {at: remarks[at]._replace(tool=name) for at, name in names.items()}
    return named | {listed[first]: Remark(first, True, True, False, False)}


def _name(comment: str) -> str:
    return comment[:_LONGEST].strip("(); ")


def _tells(text: str) -> bool:
    return any(pattern.search(text) for pattern in (TOOL_NUMBER, _CHANGE, _OF_PART))


def _remark(text: str, code: str) -> Remark:
    is_change = _CHANGE.search(text) is not None
    numbers = set(TOOL_NUMBER.findall(text))
    if is_change and len(numbers) > 1:  # from T1 to T2
        numbers = set(TOOL_NUMBER.findall(text.rpartition(" TO ")[2]))
    return Remark(
        tool=next(iter(numbers)) if len(numbers) == 1 else None,
        is_change=is_change or bool(numbers and _WAITS.search(code)),
        is_only_of_tools=is_only_of_tools(text),
        is_of_part=bool(_OF_PART.search(text) and not _OUTLINE.fullmatch(text)),
        turns_part=_TURNS_PART.search(text) is not None,
    )


def _tool_lists(source: Source, remarks: dict[int, Remark]) -> list[list[int]]:
    """Changes to several tools, with no code between them, are a list of what is to come."""
    firsts: dict[int, int] = {}
    before = None
    for at in (at for at, remark in remarks.items() if remark.is_change and remark.tool):
        if before is not None and source.is_blank(before, at + 1):
            firsts[at] = firsts[before]
        firsts.setdefault(at, at)
        before = at
    runs = [list(run) for _, run in groupby(firsts, firsts.__getitem__)]
    return [run for run in runs if len({remarks[at].tool for at in run}) > 1]
