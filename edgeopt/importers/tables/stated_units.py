"""The unit that a table states for a column, as in `Speed (sfm)` or `feed_in_rev`."""

import re

from edgeopt.errors import InputError
from edgeopt.units import unit_factor, units_of

# Fewer than `unit_factor` takes: in `Depth (dm)` and `Feed (ft)`, the brackets hold symbols.
_WORDS = (
    r"[mcu\u03bc]?m|(?:[u\u03bc]|micro)?in(?:ch|ches)?|microns?|thou|mils?|(?:milli|micro)?met(?:er|re)s?"
    r"|[mu\u03bcn]?s|sec(?:ond)?s?|min(?:ute)?s?|h|hrs?|hours?|days?|(?:min|s)\^?[-\u2212]1"
    r"|rp[ms]|hz|sfm|sfpm|fpm|m?mpm|ip[mrt]|revs?|tooth|(?:k|da)?n|kgf?|lb[fs]?|k?w|hp"
    r"|(?:n|lbf?|ft|in)[.\u00b7* -]?(?:m|ft|in|lbf?)|%|percent"
)
_UNIT = re.compile(rf"(?i){_WORDS}|(?:{_WORDS}|[mc]m3|in3|ft|rad|deg|tr|[1ru]) ?/ ?[\w./]+")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_ALSO_NO_UNIT = re.compile(r"(?i)[a-z]|in|min")  # as in `Speed (N)` and `Ra min`


def as_unit(cell: str) -> str | None:
    """For a cell that holds a unit and nothing else."""
    text = cell.strip("()[]. ").replace(" per ", "/")
    return text if len(text) <= 40 and _UNIT.fullmatch(text) else None


def unit_in(title: str) -> str | None:
    for inside in reversed(_BRACKETS.findall(title)):
        if unit := as_unit(inside):
            return unit
    words = re.split(r"[ ,_]+", _BRACKETS.sub("", title).strip().replace(" per ", "/"))
    if "_" in title and len(words) > 2 and words[-1].lower() in ("min", "s", "rev", "tooth"):
        words[-2:] = [quotient] if (quotient := as_unit("/".join(words[-2:]))) else words[-2:]
    is_a_setting = len(words) > 2 and words[-2].replace(".", "").isdigit()  # `Ra at 900 rpm`
    return as_unit(words[-1]) if len(words) > 1 and not is_a_setting else None


def without_unit(title: str) -> str:
    return _BRACKETS.sub(lambda found: "" if as_unit(found[1]) else found[0], title).strip(" /,")


def stated_factor(name: str, title: str, unit: str) -> float:
    """A name that carries no unit, or ends in this very one, takes the column as it stands."""
    if not units_of(name) or name.endswith(re.sub(r"\W+", "_", f"_{unit.lower()}")):
        return 1.0
    try:
        return unit_factor(name, unit)
    except InputError as error:
        if _ALSO_NO_UNIT.fullmatch(unit):
            return 1.0
        raise InputError(
            f'the column "{title}" states a unit, but {error} If the table is wrong, give the '
            f'true unit, as in {name}="{title}:{units_of(name)[0]}".'
        ) from error
