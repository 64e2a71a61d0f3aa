"""How far the recent loads lie above what was foreseen for them."""

from collections import deque

_LASTS_S = 2.0
_NOISE_OF_ONE, _NOISE_OF_THREE, _WORTH_TELLING = 1.07, 1.035, 1.015
_SURPRISING, _LARGE, _CLIMBING, _MOST_LEAD = 1.2, 1.4, 1.04, 0.35


class Residual:
    """`is_news` says that a load has passed what the last answer allowed for.

    While it `is_large`, the track may be wrong about what comes next too.
    """

    def __init__(self) -> None:
        self.is_news, self.is_large, self._allowed_for = False, False, 0.0
        self._peaks: deque[tuple[float, float]] = deque(maxlen=256)
        self._last = 0.0, 0.0

    def see(self, share: float, now_s: float) -> None:
        """Three readings in a row tell more than one, which may be noise."""
        peak = max(share / _NOISE_OF_ONE, (share + sum(self._last)) / 3 / _NOISE_OF_THREE)
        self._peaks.append((now_s, peak))
        self._last = self._last[1], share
        self.is_news |= peak > self._allowed_for * _WORTH_TELLING

    def pass_time(self, now_s: float) -> None:
        while self._peaks and self._peaks[0][0] < now_s - _LASTS_S:
            self._peaks.popleft()
        if not self._peaks:
            self._last = 0.0, 0.0

    def over(self, expected: float, *, leads: bool) -> float:
        """A factor of at least 1.

        `leads` is for a new answer, which takes a load that climbs to go on climbing.
        """
        peak, (before, last) = max([expected, *(each for _, each in self._peaks)]), self._last
        self.is_large = peak > _LARGE * expected
        if leads:
            self.is_news, self._allowed_for = False, peak
            if last > max(_SURPRISING * expected, _CLIMBING * before):
                peak = max(peak, last + min(last - before, _MOST_LEAD))
        # Once a load is past what noise explains, the allowance for noise is no longer made.
        return peak / expected * min(peak / expected, _NOISE_OF_THREE**2)
