"""What a description such as `1/4" 3FL carbide ball` tells of a tool."""

import re

from edgeopt.cutting.tools import Substrate, ToolType
from edgeopt.errors import InputError
from edgeopt.importers.libraries.cells import plain_text
from edgeopt.units import INCH_MM, Amount, amount_of

_NO_MECHANICS = {
    "a probe or a holder": r"probe|renishaw|haimer|edge ?finder|taster|^holder$|laser|waterjet"
    r"|plasma|drag ?knife",
    "a threading tool": r"thread ?mill|^(?!.*(tap|drill)).*thread|gewindefr",
    "a reamer": r"ream(er)?\b|reibahle",
    "a boring or grooving tool": r"boring|groov|counter ?bore|\bc'?bore",
    "a centre drill or a countersink": r"cent(er|re) ?drill|counter ?sink|\bc'?sink|\bcsk\b|senker"
    r"|zentrier|step ?drill",
    "a saw or a form cutter": r"saw\b|slitting|\bt slot|^slot mill$|woodruff|key ?seat|dove ?tail"
    r"|lollipop|taper(?! tap)|form mill|^radius( mill)?$|round ?over|corner round|circle segment",
}
# The first that fits counts: a "slot drill" is an end mill, and a "tap drill" is a drill.
_TYPES: dict[ToolType, str] = {
    "ball": r"ball|\bbn\b|\bbem\b|kugel",
    "bull": r"bull|torus|toroid",
    "chamfer": r"chamfer|\bv ?(bit|cutter|mill|carve)|engrav|\bfasen?",
    "face": r"\bface\b|face ?mill|shell ?mill|fly ?cut|surfacing|planfr|messerkopf",
    "drill": r"(?<!slot )(?<!slot)drill|(?<!gewinde)bohrer",
    "tap": r"\btaps?\b|gewindebohrer",
    "parting": r"parting|part ?off|cut ?off|abstech",
    "turning": r"turning|\b[cdtvw][nc][mg][gt]\b|drehmei",
    "flat": r"end ?mill|flat|square|\bf?em\b|slot ?drill|router|rough(er|ing)|(up|down) ?cut"
    r"|compression|fr(ä|ae)ser|^mill$",
}
_COUNTS = {"single": 1, "one": 1, "o": 1, "dual": 2, "double": 2, "two": 2, "three": 3, "four": 4}
_TEETH = re.compile(
    rf"(?<![\w./,])(\d\d?|{'|'.join(_COUNTS)})[ -]?(?:fl(?:ute[sd]?|t)?|f|teeth|tooth|inserts?"
    r"|schneiden)\b|\bz ?=? ?(\d\d?)\b"
)
_SIZE = r"(?:\d[ -])?\d+/(?:2|4|8|16|32|64)(?!\d)|\d*[.,]?\d+"
_UNIT = r"mm\b|inch(?:es)?\b|in\b|[\"\u201d\u2033]|''"
_NOT_ACROSS = r"loc|oal|long|length|shank|shk|stick ?out|reach|deep|flute length|rad(ius)?|cr|r|tip"
_DIAMETER = re.compile(
    rf"(?<![\w./,#])(?P<mark>(?:[dm\u00f8\u2300]|dia\.?) ?=? ?|em)?(?P<size>{_SIZE}) ?"
    rf"(?P<unit>{_UNIT})?"
)
_RADIUS = re.compile(
    rf"\bc?r ?=? ?({_SIZE}) ?({_UNIT})?|(?<![\w./,])({_SIZE}) ?({_UNIT})? ?(?:c?r|rad|radius)\b"
)
_ANGLE = re.compile(r"(?<![\w./,])(\d+(?:[.,]\d+)?) ?(?:°|deg|grad)")


def type_in(text: str) -> ToolType | None:
    """Raises InputError for a kind whose forces we cannot work out."""
    plain = re.sub(r"[-_\s]+", " ", text.casefold()).strip()
    for kind, pattern in _NO_MECHANICS.items():
        if re.search(pattern, plain):
            raise InputError(f"it is {kind}, which edgeopt does not advise on")
    return next((name for name, pattern in _TYPES.items() if re.search(pattern, plain)), None)


def substrate_in(text: str) -> Substrate | None:
    """HSS comes first, as it is the slower."""
    if re.search(r"(?i)(?<![a-z])(hss|high.speed steel|cobalt|m35\b|m42\b|hsco|ti coated)", text):
        return "hss"
    return "carbide" if re.search(r"(?i)carbide|\bcarb\b|\bv?hm\b|hartmetall", text) else None


def teeth_in(text: str) -> int | None:
    found = _TEETH.search(_plain(text))
    return (_COUNTS.get(found[1]) or int(found[1] or found[2])) if found else None


def diameter_in(text: str) -> Amount | None:
    """The first size that has a unit or a mark, or is a fraction, and is no other length."""
    plain = _plain(text)
    is_tap = re.search(_TYPES["tap"], plain) and not re.search(_TYPES["drill"], plain)
    for found in _DIAMETER.finditer(plain):
        mark, size, unit = found.groups("")
        is_other = re.match(rf" ?({_NOT_ACROSS})\b(?! ?=? ?[\d.])", plain[found.end() :])
        is_named = re.search(rf"\b({_NOT_ACROSS}|l)[ :=]*$", plain[: found.start()])
        is_thread = mark.startswith("m") or re.match(r"-\d\d\b(?!/)", plain[found.end() :])
        is_size = is_tap if is_thread else mark or unit or "/" in size  # M42 is also a steel
        if is_size and not (is_other or is_named):
            amount = _amount(size, "mm" if mark.startswith("m") else unit)
            return None if _may_be_a_length(amount, plain[found.end() :]) else amount
    return None


def _may_be_a_length(amount: Amount | None, after: str) -> bool:
    """In `1" LOC 3/8" mill`, the word may belong to the size on either side."""
    found = re.match(rf" ?(?:loc|oal|long|length|reach) ({_SIZE}) ?({_UNIT})?", after)
    other = found and _amount(*found.groups(""))
    return bool(amount and other and other.unit == amount.unit and other.number < amount.number)


def corner_radius_mm_in(text: str, *, is_inch: bool) -> float | None:
    found = _RADIUS.search(_plain(text))
    if not (amount := found and _amount(found[1] or found[3], found[2] or found[4] or "")):
        return None
    return amount.in_unit_of("radius_mm") * (INCH_MM if is_inch and not amount.unit else 1)


def angle_in(text: str) -> float | None:
    found = _ANGLE.search(_plain(text))
    return float(found[1].replace(",", ".")) if found else None


def _plain(text: str) -> str:
    return plain_text(text).casefold().replace("_", " ")


def _amount(size: str, unit: str) -> Amount | None:
    return amount_of(f"{size.replace(',', '.')} {unit or 'in' * ('/' in size)}")
