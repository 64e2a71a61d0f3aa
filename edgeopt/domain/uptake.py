"""The advice that a machine was last given, and whether its overrides show that it took it."""

from collections import deque

from edgeopt.domain.problem import Motion, Setting

_SAME_PERCENT = 1.0


class Uptake:
    """`target` is the optimum for the present cut, or None while there is no advice for it."""

    def __init__(self) -> None:
        self.target: Setting | None = None
        self.last_advice: dict[str | None, Setting] = {}
        self._recent: deque[Setting] = deque(maxlen=8)
        self._percents: tuple[float, float] | None = None
        self._is_followed = False

    def advise(self, tool: str | None, now: Setting, target: Setting) -> None:
        self.target, self.last_advice[tool] = target, now
        if now not in self._recent:
            self._recent.append(now)

    def is_followed(self, motion: Motion, *, automatic: bool) -> bool:
        """Without `automatic`, a knob that already stood at the advised value does not count."""
        percents, before = motion.override_percents(), self._percents
        has_moved = (
            before is not None and percents != before and not _are_close(percents, before, 1e-6)
        )
        self._percents = percents
        if has_moved or (automatic and not self._is_followed):
            advised = [(spindle or 0, feed or 0) for _, _, spindle, feed in self._recent]
            fallen_back = [(min(spindle, 100), min(feed, 100)) for spindle, feed in advised]
            self._is_followed = not _are_close(percents, (100, 100), 1e-6) and any(
                _are_close(percents, pair, _SAME_PERCENT) for pair in advised + fallen_back
            )
        return self._is_followed


def _are_close(ours: tuple[float, float], theirs: tuple[float, float], within: float) -> bool:
    return abs(ours[0] - theirs[0]) <= within and abs(ours[1] - theirs[1]) <= within
