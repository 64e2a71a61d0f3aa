"""A hostile shop's work on a lathe: each habit, and what it truly does. X is a radius here."""

import math
import random

from shop_truth import Box, Cutter, Pen
from shop_work import TOLERANCE_MM, Work

_SPEEDS_M_MIN = {"aluminium": (250, 450), "steel": (120, 220)}
_CLEAR_MM = TOLERANCE_MM + 2


class Turning(Work):
    HABITS = (
        *["ordinary"] * 4,
        *("turned_part", "replaced_part", "harmless_stop", "second_offset", "indexed_part"),
        *("shifted_zero", "tool_length", "safety_pass", "slow_last_pass", "fence"),
        *["slender_shaft"] * 2,
    )
    top_rpm = 4000

    def __init__(self, case, dice):
        self.cutters = [Cutter(1, "turning"), Cutter(2, "turning")]
        is_slender = "slender shaft" in case.habits
        radius_mm, length_mm = (15, 150) if is_slender else (dice.randint(22, 35), 80)
        case.top_rpm = dice.choice((None, 2500, 3500))
        self.clear_mm = _CLEAR_MM
        stated = Box(0, 0, -length_mm, radius_mm, 0, dice.choice((0, 1, 2)))
        super().__init__(Pen(case), dice, stated, self.cutters[0])

    def choose_feed_and_speed(self):
        vc_m_min = self.dice.uniform(*_SPEEDS_M_MIN[self.case.metal])
        surface = vc_m_min if self.case.unit_mm == 1 else vc_m_min / 0.3048
        n_rpm = 1000 * vc_m_min / (2 * math.pi * self.stated.x1)
        self.speed = int(round(surface if self.case.top_rpm else n_rpm, -1))
        self.feed = self.dice.uniform(0.15, 0.32)

    def _park(self):
        self.pen.rapid(self.stated.x1 + self.clear_mm, 0, self.stated.z1 + self.clear_mm)

    def _turn(self, radii_mm, z, feeds_out=False):
        """Each pass stops a little short of the last one's shoulder."""
        self._park()
        for place, radius_mm in enumerate(radii_mm):
            self.pen.rapid(x=radius_mm)
            self.pen.cut(z=z + 0.1 * place)
            if feeds_out:
                self.pen.cut(x=self.stated.x1 + self.clear_mm)
            else:
                self.pen.cut(x=radius_mm + 0.5, z=self.pen.at[2] + 0.5)
            self.pen.rapid(z=self.stated.z1 + self.clear_mm)
        self._park()
        return radii_mm[-1], z + 0.1 * len(radii_mm)

    def _face(self):
        for z in range(int(self.stated.z1) - 1, -2, -1):
            self._park()
            self.pen.rapid(z=z)
            self.pen.cut(x=0.5)
            self.pen.rapid(z=self.stated.z1 + self.clear_mm)
        self._park()

    def rough(self, seed, share=1.0):
        dice, radii = random.Random(seed), [self.stated.x1]
        for _ in range(dice.randint(3, 6)):
            radii.append(radii[-1] - dice.choice((1.2, 1.5, 2, 2.5, 3)))
        self.begin(share)
        return self._turn(radii[1:], -dice.randint(25, 55), dice.random() < 0.5)

    def ordinary(self):
        if self.dice.random() < 0.4:
            self.begin(0.7)
            self._face()
        radius_mm, z = self.rough(self.dice.random())
        if self.dice.random() < 0.5:
            self.call(self.cutters[1])
            self.begin(0.5)
            self._turn([radius_mm - 0.3], z)

    def shifted_zero(self):
        by_mm = self.dice.randint(3, 15)
        self.clear_mm += by_mm
        self.twice(lambda: self.shift((0, 0, -by_mm)))

    def tool_length(self):
        by = -self.dice.choice((1, 2))
        self.clear_mm -= by
        self.twice(lambda: (self.pen.event("length", by), self.next_set_up(shift=(by, 0, 0))))

    def safety_pass(self):
        true = self.set_up.stocks[0]._replace(x1=self.stated.x1 + TOLERANCE_MM)
        self.set_up = self.set_up._replace(stocks=(true,))
        self.begin(self.dice.choice((1, 0.8)))
        self._turn([self.stated.x1 + self.dice.choice((0.5, 1.5))], -56)
        self.rough(self.dice.random())

    def slow_last_pass(self):
        radius_mm, z = self.rough(self.dice.random())
        self.begin_slowly()
        self._turn([radius_mm - self.dice.choice((0.3, 1.2, 2))], z)

    def slender_shaft(self):
        self.begin()
        self._turn([12.5, 10], -125)
        self.begin_slowly()
        self._turn([8, 6.5], -124.5)
