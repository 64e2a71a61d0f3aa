"""From samples to telemetry messages."""

import math
from typing import Any

from edgeopt.bridge.sample import ARC, FEED, G0, G93, G95, G96, RAPID, Sample

_LONGEST_CORNER_S = 0.3  # a feed move that stands for longer is on hold


class Reporter:
    def __init__(self) -> None:
        self._moved_at = -math.inf
        self._tools_with_diameter: set[str] = set()

    def message(
        self, sample: Sample, before: Sample, synchronized: str | None, now_s: float
    ) -> dict[str, Any]:
        """It has no `ts`: it is never queued, and the two clocks need not agree."""
        spindle_percent, feed_percent = sample.overrides
        n_rpm, programmed_n_rpm = sample.spindle.n_rpm(spindle_percent), sample.spindle.n_rpm(100)
        numbers = {
            "n_rpm": n_rpm,
            "programmed_n_rpm": programmed_n_rpm,
            "spindle_override_percent": spindle_percent,
            "feed_override_percent": feed_percent,
        }
        if G93 in sample.codes or sample.rotary_deg != before.rotary_deg:
            # Only the path of X, Y and Z is known, and that is not the feed at the tool.
            numbers["path_mm_min"] = sample.path_mm_min
        elif G95 in sample.codes:
            numbers["f_mm_rev"] = sample.path_mm_min / n_rpm if n_rpm >= 1 else 0.0
            numbers["programmed_f_mm_rev"] = sample.programmed_feed
        else:
            numbers["f_mm_min"] = sample.path_mm_min
            numbers["programmed_f_mm_min"] = sample.programmed_feed
        state = self._state(sample, now_s)
        if G96 in sample.codes and programmed_n_rpm:
            numbers["programmed_vc_m_min"] = math.pi * sample.diameter_mm * programmed_n_rpm / 1000
            if state == "cutting":
                self._tools_with_diameter.add(sample.tool)
        # The service keeps a tool's last diameter, so it must go on being true under G97.
        is_in_use = state == "cutting" or sample.move == RAPID
        if sample.tool in self._tools_with_diameter or (G96 in sample.codes and is_in_use):
            numbers["diameter_mm"] = sample.diameter_mm
        # LinuxCNC keeps the F and S words in 32 bits: a seventh digit is noise.
        rounded = {name: float(f"{value:.6g}") for name, value in numbers.items()}
        return {"state": synchronized or state, "tool": sample.tool, **rounded, "line": sample.line}

    def _state(self, sample: Sample, now_s: float) -> str:
        if sample.is_in_estop:
            return "alarm"
        if not sample.is_running or sample.is_paused:
            return "idle"
        is_feed = sample.move in (FEED, ARC)
        # A feed move has the modes of the rapid before it for a moment, and so the wrong F.
        if sample.move == RAPID or (is_feed and G0 in sample.codes):
            return "rapid"
        if is_feed and sample.path_mm_min > 0:
            self._moved_at = now_s
        is_feeding = is_feed and now_s - self._moved_at <= _LONGEST_CORNER_S
        return "cutting" if is_feeding and sample.spindle.n_rpm(100) else "idle"
