"""What a machine may call a tool: a whole number, or a name if its control goes by names."""

import re
from collections.abc import Iterable, Iterator

_PADDED = re.compile(r"(?i)(?:[T#] ?)?0*([0-9]+)")
_INDEXED = re.compile(r"[0-9]+\.[0-9]+")  # Heidenhain's 5.1 is a second length of tool 5


def plain_number(text: str) -> str:
    """7 for T07. A name stays as it is."""
    return found[1] if (found := _PADDED.fullmatch(text)) else text


def why_no_number(text: str) -> str | None:
    """For a text that no control reports. The words go on from that text."""
    if not text.strip():
        return "is blank. Give the tool's number"
    if text != text.strip() or not text.isprintable():
        return "has a space at an end, or a control code"
    if _PADDED.fullmatch(text) or _INDEXED.fullmatch(text):
        return None
    if re.fullmatch(r"(?i)T? ?[-\u2212] ?[0-9][0-9.,]*", text):
        return "is negative, and no tool's number is"
    if re.fullmatch(r"(?i)T?[0-9]+(?:(?:[-,;/&+ ]|and|or|to)+T?[0-9]+)+", text):
        return "is more than one number. List the tool once for each"
    return None if any(map(str.isalpha, text)) else "is neither a whole number nor a name"


def odd_numbers(numbers: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each that fits only a control that reports this very text, with words that go on from it."""
    seen = set[str]()
    for number in numbers:
        plain = plain_number(number)
        if plain in seen:
            yield number, f"is tool {plain} again, so that number is given twice. Keep one"
        elif re.fullmatch(r"(?i)T?[0-9]+\.[0-9]+", number):
            yield number, "is not a whole number"
        elif plain != number and not number.isdecimal():
            yield (
                number,
                f'is not the {plain} that programs and most controls call. Write "{plain}"',
            )
        seen.add(plain)
