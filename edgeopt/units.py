"""The unit that each name carries, its inch form, and every other unit that people write."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from edgeopt.errors import InputError

INCH_MM, FOOT_M, FOOT_MM = 25.4, 0.3048, 304.8
GRAVITY_M_S2 = 9.80665
_INCH_M, _LBF_N, _KGF_N = 0.0254, 4.4482216152605, GRAVITY_M_S2
_HP_W, _KSI_MPA = 550 * FOOT_M * _LBF_N, 1000 * _LBF_N / INCH_MM**2


class Unit(NamedTuple):
    """`spellings` are what other units convert to. `inch_size` is one `inch_shown`, in `shown`."""

    shown: str
    spellings: tuple[str, ...] = ()
    inch_endings: tuple[str, ...] = ()
    inch_shown: str = ""
    inch_size: float = 1.0


# The first ending that fits counts. A unit may leave the revolution or the tooth unsaid: 1/min.
_UNITS_BY_ENDING = {
    "_cm3_min": Unit("cm³/min", ("cm**3/min",), ("_in3_min",), "in³/min", (INCH_MM / 10) ** 3),
    "_mm_min": Unit("mm/min", ("mm/min",), ("_ipm", "_in_min"), "IPM", INCH_MM),
    "_m_min": Unit("m/min", ("m/min",), ("_sfm", "_ft_min"), "SFM", FOOT_M),
    "_mm_rev": Unit("mm/rev", ("mm/rev", "mm"), ("_ipr", "_in_rev"), "IPR", INCH_MM),
    "_mm_s2": Unit("mm/s²", (), ("_in_s2",), "in/s²", INCH_MM),
    "_n_mm2": Unit("MPa", (), ("_ksi",), "ksi", _KSI_MPA),
    "_mpa": Unit("MPa", (), ("_ksi",), "ksi", _KSI_MPA),
    "_n_m": Unit("N/m", (), ("_lbf_in",), "lbf/in", 1000 * _LBF_N / INCH_MM),
    "_mm3": Unit("mm³", (), ("_in3",), "in³", INCH_MM**3),
    "fz_mm": Unit("mm/tooth", ("mm/tooth", "mm"), ("fz_ipt", "fz_in"), "IPT", INCH_MM),
    "_mm": Unit("mm", ("mm",), ("_in",), "in", INCH_MM),
    "_um": Unit("µm", ("um",), ("_uin",), "µin", INCH_MM / 1000),
    "_kw": Unit("kW", ("kW",), ("_hp",), "hp", _HP_W / 1000),
    "_nm": Unit("Nm", ("N*m",), ("_ft_lbf",), "ft·lbf", FOOT_M * _LBF_N),
    "_n": Unit("N", ("N",), ("_lbf",), "lbf", _LBF_N),
    "chip_percent": Unit("% of the program's", ("percent",)),
    "_percent": Unit("%", ("percent",)),
    "_rpm": Unit("rpm", ("rev/min", "1/min")),
    "_min": Unit("min", ("min",)),
    "_s": Unit("s", ("s",)),
    "_deg": Unit("°"),
    "_hz": Unit("Hz"),
}
# For each quantity, the spellings of each unit and its size in SI. A word of four letters or more
# may be in the plural, and case matters only where a spelling has a capital.
_SHOP_UNITS: dict[str, dict[str, float]] = {
    "length": {
        "nm nanometer": 1e-9,
        "um micron micrometer": 1e-6,
        "mm millimeter": 1e-3,
        "cm centimeter": 1e-2,
        "dm decimeter": 0.1,
        "m meter": 1,
        "km kilometer": 1e3,
        "uin uinch microin microinch microinches": _INCH_M / 1e6,
        "thou mil mils": _INCH_M / 1e3,
        "in ins inch inches": _INCH_M,
        "ft foot feet": 12 * _INCH_M,
        "yd yds yard": 36 * _INCH_M,
    },
    "time": {
        "ns nanosecond": 1e-9,
        "us usec microsecond": 1e-6,
        "ms msec millisecond": 1e-3,
        "s sec secs second": 1,
        "min mins minute": 60,
        "h hr hrs hour": 3600,
        "d day days": 86400,
    },
    "volume": {"cc ml milliliter": 1e-6, "l liter": 1e-3},
    "force": {
        "mN millinewton": 1e-3,
        "cN": 1e-2,
        "n newton": 1,
        "dan decanewton": 10,
        "kn kilonewton": 1e3,
        "MN": 1e6,
        "kgf kp kilogram_force force_kilogram": _KGF_N,
        "ozf": _LBF_N / 16,
        "lbf lbfs pound_force force_pound": _LBF_N,
        "kip kips": 1e3 * _LBF_N,
    },
    "power": {
        "mW milliwatt": 1e-3,
        "w watt": 1,
        "kw kilowatt": 1e3,
        "MW megawatt": 1e6,
        "hp horsepower": _HP_W,
        "metric_horsepower": 75 * _KGF_N,
    },
    "revolution": {"r u tr rev revs revolution rot rotation turn cycle": 1},
    "tooth": {"z t tooth teeth flute zahn": 1},
    "number": {"1 factor dimensionless": 1, "% percent": 1e-2, "\u2030 permille": 1e-3},
}
_ABBREVIATIONS = {
    "rpm": "rev/min",
    "rps": "rev/s",
    "hz": "1/s",
    "hertz": "1/s",
    "khz": "1/ms",
    "ipr": "in/rev",
    "ipt": "in/tooth",
    "ipm": "in/min",
    "sfm": "ft/min",
    "sfpm": "ft/min",
    "fpm": "ft/min",
    "mpm": "m/min",
    "mmpm": "mm/min",
    "mps": "m/s",
    "fps": "ft/s",
    "j/s": "W",
    "kj/s": "kW",
}
_SIZES = {
    quantity: {word: size for words, size in units.items() for word in words.split()}
    for quantity, units in _SHOP_UNITS.items()
}
_LONGEST = 40
_AMOUNT = re.compile(
    r"(?:(?:(?P<whole>\d+)[ -])?(?P<above>\d+)/(?P<below>[1-9]\d*)"
    r"|(?P<decimal>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)) ?(?P<unit>[^\d\s.,/+-].*)?",
    re.ASCII,
)
_INCH_MARK = re.compile("^(?:[\"\u201c\u201d]|['\u2019\u2032]{2})")


class Amount(NamedTuple):
    number: float
    unit: str

    def in_unit_of(self, name: str) -> float:
        """With no unit of its own, it is in that one already."""
        return self.number * unit_factor(name, self.unit) if self.unit else self.number


def in_plain_characters(text: str) -> str:
    spaced = re.sub("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])", " ", text)  # 1½ is not 11/2
    return " ".join(unicodedata.normalize("NFKC", spaced).replace("\u2044", "/").split())


def amount_of(text: str) -> Amount | None:
    """A number with a decimal point or a fraction, and any unit after it: 6.35 mm or 1-1/4"."""
    plain = in_plain_characters(text)
    if len(plain) > 2 * _LONGEST or not (found := _AMOUNT.fullmatch(plain)):
        return None
    whole, above, below, decimal, unit = found.groups("")
    number = float(decimal) if decimal else int(whole or 0) + int(above) / int(below)
    return Amount(number, _INCH_MARK.sub("in", unit).rstrip(".")) if math.isfinite(number) else None


@lru_cache(maxsize=1024)
def unit_ending(name: str) -> tuple[str, Unit]:
    """The ending that tells a name's unit, and that unit. Both are empty if it carries none."""
    return next(
        (each for each in _UNITS_BY_ENDING.items() if name.endswith(each[0])), ("", Unit(""))
    )


def units_of(name: str) -> tuple[str, ...]:
    """The spellings of the unit that a name carries, or none."""
    ours = unit_ending(name)[1].spellings
    is_any_feed = ours == ("mm",) and re.search("feed|chip", name)
    return ("mm", "mm/rev", "mm/tooth") if is_any_feed else ours


@cache
def unit_factor(name: str, unit: str) -> float:
    """What a value in `unit` is multiplied by, to be the quantity `name`."""
    if not (ours := units_of(name)):
        raise InputError(
            f'{name} carries no unit to convert "{unit}" to. End it in one, as in _mm.'
        )
    theirs = _meanings(unit) if len(unit) <= _LONGEST else {}
    wanted = {quantity: size for each in ours for quantity, size in _meanings(each).items()}
    for quantity, size in wanted.items():
        if quantity in theirs:
            return float(f"{theirs[quantity] / size:.15g}")
    refusal = f'"{unit:.40}" is not a unit for {name}, which is in {ours[0]}.'
    if {"length/revolution", "length/tooth"} <= {*theirs, *wanted}:
        refusal += " A feed per tooth is fz_mm, and a feed per revolution is f_mm_rev."
    raise InputError(refusal)


def _meanings(unit: str) -> dict[str, float]:
    """Each quantity that it can be a unit of, such as "length/time", with its size in SI."""
    text = re.sub("(?i)\u03bc", "u", unicodedata.normalize("NFKC", unit)).replace("\u2212", "-")
    text = re.sub(r"[()^]|\*\*", "", text).strip() or "1"
    text = re.sub(r"(?i)[ _]per[ _]", "/", _ABBREVIATIONS.get(text.lower(), text))
    if inverse := re.fullmatch(r"(?:(.+?)[ .*\u00b7]+)?([A-Za-z]+) ?-1", text):  # m min^-1
        text = f"{inverse[1] or 1}/{inverse[2]}"
    above, slash, below = (part.strip() for part in text.partition("/"))
    if not slash:
        return _simple_meanings(above)
    return {
        f"{quantity}/{per}": size / per_size
        for quantity, size in _simple_meanings(above).items()
        for per, per_size in _simple_meanings(below).items()
    }


def _simple_meanings(text: str) -> dict[str, float]:
    found = {quantity: size for quantity in _SIZES if (size := _size(quantity, text))}
    if cube := re.fullmatch(r"(?i)(?:cubic|cu)[ _](.+)|(.+?) ?3", text):
        if size := _size("length", cube[1] or cube[2]):
            found["volume"] = size**3
    elif not found or text in ("Nm", "NM"):
        found = {"torque": size} if (size := _torque_size(text)) else {}
    return found


def _torque_size(text: str) -> float | None:
    """A force and a length in either order, as in Nm, N.cm and ft-lb."""
    text = re.sub(r"(?i)\b(lbs?|pounds?)\b|(?<=ft)lbs?$|^lbs?(?=ft)", "lbf", text.replace("_", " "))
    for at in range(1, len(text)):
        first, second = text[:at].rstrip(" .*\u00b7-"), text[at:].strip()
        for force, length in (first, second), (second, first):
            if (newtons := _size("force", force)) and (metres := _size("length", length)):
                return newtons * metres
    return None


def _size(quantity: str, word: str) -> float | None:
    sizes, plain = _SIZES[quantity], word.lower().replace("tre", "ter")
    singular = plain.removesuffix("s") if len(plain) > 4 else plain
    return sizes.get(word) or sizes.get(plain) or sizes.get(singular)
