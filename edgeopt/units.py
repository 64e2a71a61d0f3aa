"""Converts users' units to the one that a quantity's name carries."""

import re
from functools import cache
from typing import Any

from edgeopt.errors import InputError

# Longer endings come first.
_UNIT_BY_ENDING = {
    "_cm3_min": "cm**3/min",
    "_mm_min": "mm/min",
    "_m_min": "m/min",
    "_mm_rev": "mm",
    "_percent": "percent",
    "_rpm": "1/min",
    "_min": "min",
    "_mm": "mm",
    "_um": "um",
    "_kw": "kW",
    "_nm": "N*m",
    "_n": "N",
    "_s": "s",
}
# To pint a revolution is 2 pi, which would make 1/min and rpm differ. Here it is a count.
_SHOP_WORDS = {
    "rev|revs|revolutions?|turn|r|U|tooth|z": "count",
    "rpm|RPM": "(1/min)",
    "rps": "(1/s)",
    "ipr|ipt|IPR|IPT": "inch",
    "ipm|IPM": "(inch/min)",
    "sfm|SFM": "(ft/min)",
    "Nm": "(N*m)",
    "factor": "dimensionless",
}


@cache
def _registry() -> Any:
    import pint  # slow to import, and seldom needed

    return pint.UnitRegistry()


@cache
def unit_factor(name: str, unit: str) -> float:
    """What a value in `unit` is multiplied by, to be the quantity `name`."""
    ours = next((u for ending, u in _UNIT_BY_ENDING.items() if name.endswith(ending)), None)
    if ours is None:
        raise InputError(
            f'{name} carries no unit to convert "{unit}" to. End it in one, as in _mm.'
        )
    if len(unit) > 40 or re.search(r"rad|deg", unit):
        raise InputError(f'"{unit:.40}" is not a unit for {name}.')
    spelt = unit
    for words, meaning in _SHOP_WORDS.items():
        spelt = re.sub(rf"\b({words})\b", meaning, spelt)
    try:
        return float(_registry().Quantity(1.0, spelt).to(ours).magnitude)
    except Exception as error:  # pint's parser lets several built-in errors through
        raise InputError(
            f'"{unit}" is not a unit for {name}, which is in {ours}: {error}'
        ) from error
