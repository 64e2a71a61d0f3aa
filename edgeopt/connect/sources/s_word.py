"""The S word is rpm under G97 and m/min under G96, and MTConnect has no item that says which."""

import math
from typing import Any

from edgeopt.control.settling import NOISE
from edgeopt.cutting.hold import Hold

_VC_TOLERANCE, _VC_STEP_M_MIN = 0.03, 1.0  # an Okuma reports whole m/min
_SLIP = 0.1  # how far below its programmed speed a loaded spindle may run
_KNOB = (0.5, 1.5)  # what a spindle override can do


def interpret_s_word(values: dict[str, Any]) -> Hold | None:
    """Keeps `programmed_n_rpm` only where the spindle bears it out.

    Without it, the programmed speed is worked out from the steady one: that suits both modes.
    """
    s_word, n_rpm, vc_m_min, percent = (
        value if isinstance(value := values.get(name), float) else None
        for name in ("programmed_n_rpm", "n_rpm", "vc_m_min", "spindle_override_percent")
    )
    if not (s_word and n_rpm) or percent == 0:
        return None
    asked = s_word * (100 if percent is None else percent) / 100
    if vc_m_min and abs(vc_m_min - asked) <= max(_VC_TOLERANCE * asked, _VC_STEP_M_MIN):
        values.setdefault("programmed_vc_m_min", s_word)
        values.setdefault("diameter_mm", 1000 * asked / math.pi / n_rpm)  # so this is no clamp
        del values["programmed_n_rpm"]
        return None
    if abs(n_rpm - asked) <= NOISE * asked:
        return None
    if percent is None and _KNOB[0] <= n_rpm / s_word <= _KNOB[1]:
        return None  # the gap is all that shows of an override which the machine does not report
    del values["programmed_n_rpm"]
    if vc_m_min is None or 1 - _SLIP <= n_rpm / asked <= 1:
        return None
    return Hold(
        "inconsistent",
        f"The S word with its override is {asked:g}, but the spindle runs at {n_rpm:g} rpm and "
        f"{vc_m_min:g} m/min. It is changing speed, or is at a limit such as G50's.",
    )
