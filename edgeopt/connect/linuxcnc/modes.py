"""Finds the F, S and modes of the move that runs, where LinuxCNC's status shows others."""

import math
from collections.abc import Sequence

from edgeopt.connect.linuxcnc.listing import Listing, Modes
from edgeopt.connect.linuxcnc.status import ARC, FEED, G0, G40, G95, NO_MOVE, Status
from edgeopt.units import INCH_MM


class ModeTracker:
    def __init__(self) -> None:
        self._shown: Status | None = None
        self._place: tuple[int, int, Modes] | None = None
        self._own: Modes | None = None
        self._rewound = Modes()
        self._feed_per_rev: tuple[float, float] | None = None  # the F word, and mm in its unit

    def correct(self, shown: Status, listings: Sequence[Listing]) -> Status:
        """`shown` is the status as it stands. `listings` are the files that may be running."""
        before, self._shown = self._shown or shown, shown
        if not shown.is_running:
            self._place = self._own = self._feed_per_rev = None
        if not shown.is_running or shown.is_mdi or shown.move == NO_MOVE:
            return shown
        sample = shown if G40 in shown.codes else self._of_this_block(shown, before, listings)
        if any(listing.speed_is_pending_at(sample.line) for listing in listings):
            sample = sample._replace(modes=sample.modes._replace(speed_mode=None))
        return self._with_feed_unit(sample, before)

    def _of_this_block(self, shown: Status, before: Status, listings: Sequence[Listing]) -> Status:
        """Cutter compensation holds each move back, and then gives it the next block's modes."""
        line = shown.line
        if shown.is_in_cycle:
            cycles = {listing.cycle_up_to(line) for listing in listings} - {None}
            line = (len(cycles) == 1 and cycles.pop()) or line
        if self._place is None or self._place[0] != line:
            was_announced = before.is_running and before.move and before.modes_line == line
            self._own = before.modes if was_announced else None
        if shown.modes_line == line:
            self._own = shown.modes
        place = line, shown.modes_line, shown.modes
        if self._own is None and place != self._place:
            # The status does not say which file a line is in, so all that fit must agree.
            answers = {
                listing.rewind(shown.modes, shown.modes_line, line)
                for listing in listings
                if listing.may_move_at(line)
            }
            self._rewound = answers.pop() if len(answers) == 1 else Modes()
        self._place = place
        return shown._replace(line=line, modes=self._own or self._rewound, codes=shown.codes - {G0})

    def _with_feed_unit(self, sample: Status, before: Status) -> Status:
        """G20 and G21 convert a feed per minute, but one per revolution keeps its old unit."""
        f_word = sample.modes.f_word
        if sample.modes.feed_mode != G95 or not f_word:
            self._feed_per_rev = None
            return sample
        if self._feed_per_rev is None or self._feed_per_rev[0] != f_word:
            self._feed_per_rev = f_word, sample.unit_mm
        # We may have missed the block that set it. The two units are too far apart to confuse.
        is_steady = math.isclose(sample.path_mm_min, before.path_mm_min, rel_tol=0.05)
        if is_steady and sample.move in (FEED, ARC) and not sample.feed_is_adaptive:
            n_rpm = sample.spindle.n_rpm(sample.overrides.spindle_percent)
            units_min = f_word * n_rpm * sample.overrides.feed_percent / 100
            for unit_mm in (1.0, INCH_MM):
                if units_min and math.isclose(sample.path_mm_min, units_min * unit_mm, rel_tol=0.5):
                    self._feed_per_rev = f_word, unit_mm
        return sample._replace(feed_unit_mm=self._feed_per_rev[1])
