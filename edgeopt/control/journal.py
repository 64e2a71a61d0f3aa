"""A tool's last measurements, and what stood before each, so that one can be taken back.

An *entry* is one message or command. To withdraw it, the estimates go back to where they stood, and
the later entries and the cutting since are applied again. Loads in telemetry are not, as they soon
teach the same anew.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Any, Self

from edgeopt.control.estimate import Estimate
from edgeopt.control.wear import WearFilter
from edgeopt.cutting.shop import Prediction

MOST_ENTRIES = 20
_MOST_REPORTS = 3 * MOST_ENTRIES


@dataclass
class Comparison:
    """`material` is set for a load, whose bias all tools share."""

    entry: str
    name: str
    material: str | None
    measured: float
    predicted: Prediction
    epoch_s: float
    before: tuple[Any, ...] = ()  # the estimate's fields

    def apply(self, bias: Estimate) -> None:
        self.before = astuple(bias)
        bias.compare(self.measured, Prediction(*self.predicted))


@dataclass
class WearReport:
    """With no `entry`, it is a new edge or a sensor's. `cut_mm` is the model's wear since."""

    entry: str | None
    wear_mm: float
    new_edge: bool
    before: dict[str, Any] | None
    cut_mm: float = 0.0


@dataclass
class Journal:
    entries: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    reports: list[WearReport] = field(default_factory=list)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        comparisons = [Comparison(**each) for each in stored["comparisons"]]
        return cls(stored["entries"], comparisons, [WearReport(**r) for r in stored["reports"]])

    def enter(self, entry: str) -> None:
        self.entries.append(entry)
        if len(self.entries) > MOST_ENTRIES:
            self._settle(self.entries[0])

    def compare(self, comparison: Comparison, bias: Estimate) -> None:
        comparison.apply(bias)
        if comparison.entry in self.entries:
            self.comparisons.append(comparison)

    def report(self, report: WearReport) -> None:
        if report.entry not in self.entries:
            report.entry = None
        self._drop_leading_reports()
        if not (reports := self.reports) and report.entry is None:
            return
        # A sensor reports all the time, so only its first and its last word are kept.
        if not any(each.entry or each.new_edge for each in (*reports[-2:], report)):
            cut_mm = reports.pop().cut_mm
            reports[-1].cut_mm += cut_mm
        reports.append(report)
        if len(reports) > _MOST_REPORTS and reports[0].entry:
            self._settle(reports[0].entry)

    def cut(self, nominal_mm: float) -> None:
        if self.reports:
            self.reports[-1].cut_mm += nominal_mm

    def undo_comparisons(
        self, entry: str, bias_of: Callable[[str, str | None], Estimate]
    ) -> list[Comparison]:
        """Returns those of the entry."""
        own = [each for each in self.comparisons if each.entry == entry]
        first = self.comparisons.index(own[0]) if own else len(self.comparisons)
        touched = {each.material or each.name for each in own}
        again = [c for c in self.comparisons[first:] if (c.material or c.name) in touched]
        for each in reversed(again):
            vars(bias_of(each.name, each.material)).update(vars(Estimate(*each.before)))
        for each in again:
            if each.entry != entry:
                each.apply(bias_of(each.name, each.material))
        self.comparisons = [each for each in self.comparisons if each.entry != entry]
        return own

    def has_wear(self, entry: str) -> bool:
        return any(report.entry == entry for report in self.reports)

    def undo_wear(self, entry: str) -> WearFilter | None:
        """The wear as it would be without that entry. None is not known."""
        first = [report.entry for report in self.reports].index(entry)
        gone = self.reports.pop(first)
        wear = gone.before and WearFilter.restored(gone.before, gone.before["state"][0])
        if wear:
            wear.cut(gone.cut_mm)
        for report in self.reports[first:]:
            report.before = wear.stored() if wear else None
            wear = wear or WearFilter(report.wear_mm)
            wear.see_wear(report.wear_mm, new_edge=report.new_edge)
            wear.cut(report.cut_mm)
        if first:
            self.reports[first - 1].cut_mm += gone.cut_mm
        self._drop_leading_reports()
        return wear or None

    def _settle(self, entry: str) -> None:
        """It can no longer be withdrawn, and nor can any before it."""
        del self.entries[: self.entries.index(entry) + 1]
        self.comparisons = [each for each in self.comparisons if each.entry in self.entries]
        self._drop_leading_reports()

    def _drop_leading_reports(self) -> None:
        while self.reports and self.reports[0].entry not in self.entries:
            del self.reports[0]
