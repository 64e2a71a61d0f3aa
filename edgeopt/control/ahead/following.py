"""Hands a machine's readings to its lookahead, and takes from that what the file knows."""

from collections.abc import Mapping

from edgeopt.control.advice_log import AdviceLog
from edgeopt.control.ahead.lookahead import Lookahead
from edgeopt.control.cut_log import Met
from edgeopt.control.reactions import knobs_of
from edgeopt.control.reading import Reading
from edgeopt.cutting.load_fit import FILL
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine


def follow(
    ahead: Lookahead,
    machine: Machine,
    tool: str | None,
    reading: Reading,
    told: Mapping[str, object],
    log: AdviceLog,
    times_s: tuple[float, float, float],
) -> tuple[bool, bool]:
    """Whether earlier advice may be wrong now, and whether new advice is due.

    `times_s` are when it was sent, by the sender's clock, when it was measured, and now.
    """
    (sent_s, measured_at, now_s), motion = times_s, reading.motion
    before = ahead.source, ahead.distrust, ahead.check.mismatches.suspected is None
    feed, shown = None, 100 * (reading.readback.feed or 0)
    if reading.state == "cutting" and isinstance(motion, Motion):
        feed = knobs_of(motion, reading.readback).feed_percent
    # A raised spindle gets advice in rapids too.
    is_advised = feed or (reading.state == "rapid" and ahead.spindle.percent > 100)
    # The axes may not have followed an override that has only just landed.
    ahead.delay.see((shown or feed) if is_advised else None, now_s, now_s - measured_at)
    ahead.see(machine, tool, reading, told, sent_s, measured_at)
    after = ahead.source, ahead.distrust, ahead.check.mismatches.suspected is None
    if ahead.see_spindle(reading) or before != after:
        return True, True
    advised, applies = log.last_advice.get(tool), machine.applies
    can_rise = bool(log.target and advised and log.target[1] > advised[1] * 1.01)
    return ahead.news(now_s, feed if applies else None, applies=applies, can_rise=can_rise)


def cut_met(ahead: Lookahead, material: float | str | None) -> Met | None:
    if not ahead.source:
        return None
    values: dict[str, float | str] = {"ap_mm": 0.0, "ae_mm": 0.0, **dict(ahead.present_cut)}
    if material is not None:
        values[MATERIAL] = material
    if (place := ahead.place) and place.spans and place.track.fill is not None:
        fill = float(place.track.fill[place.pieces(place.spans[0]).start])
        values[FILL] = round(fill, 2) if fill > 0 else 0.0
    return Met(values, ahead.check.is_even and ahead.source == "program")
