"""The machine that a program is rewritten for: one of the configuration, or else a preset."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from edgeopt.cutting.shop import Machine, Spindle
from edgeopt.errors import InputError, suggest
from edgeopt.gcode.moves import Mark, Motion
from edgeopt.gcode.reading import Program
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.loader import Config, build_config
from edgeopt.service.config.reading import read_config_file, read_toml
from edgeopt.service.config.schema import ConfigFile, MachineSection
from edgeopt.settings import Name, Positive, Section

UNNAMED = "unknown"

_ROUND_RPM, _MOST_USUAL_RPM = 500, 24_000
_Rpm = Annotated[float, Field(strict=True, ge=10, le=1e6)]


class MachineKeys(Section):
    """A job's word on its machine. The service and the workbench have their own, and ignore it."""

    machine: Name | None = None
    spindle: Spindle | None = None
    spindle_rpm: _Rpm | None = None
    top_rpm: _Rpm | None = None
    top_feed_mm_min: Positive | None = None
    power_kw: Positive | None = None
    acceleration_mm_s2: Positive | None = None
    rapid_mm_min: Positive | None = None

    @model_validator(mode="after")
    def _check_spindle(self) -> Self:
        if self.spindle_rpm and self.spindle == "controlled":
            raise ValueError("says that the spindle is controlled, and also set by hand")
        return self

    def machine_under(self, options: "MachineKeys") -> dict[str, Any]:
        """What was said of one machine does not hold for another."""
        is_other = self.machine and options.machine not in (None, self.machine)
        kept = MachineKeys() if is_other else self
        keys = {
            key: getattr(options, key) or getattr(kept, key) for key in MachineKeys.model_fields
        }
        return keys | ({"spindle_rpm": None} if options.spindle == "controlled" else {})


class Shop(NamedTuple):
    """`guessed` are the machine's keys that only a preset gives."""

    config: Config
    machine: Machine
    file: ConfigFile | None = None  # as the user wrote it, if there is one
    guessed: frozenset[str] = frozenset()
    is_preset: bool = False

    @property
    def names(self) -> list[str]:
        return _names(self.file)

    def under(self, job: MachineKeys) -> "Shop":
        """For a job that has grown. A spindle that is stated stays so."""
        shop = self
        if self.is_preset and job.machine not in (None, self.machine.name):
            shop = _shop_in(self.config.path, self.file, job)
        return shop.with_spindle(job, self.machine.spindle if shop is self else None)

    def with_spindle(self, job: MachineKeys, spindle: Spindle | None) -> "Shop":
        spindle = "manual" if job.spindle_rpm else spindle or self.machine.spindle or job.spindle
        return self._replace(machine=replace(self.machine, spindle=spindle))

    @property
    def is_unnamed(self) -> bool:
        return self.is_preset and self.machine.name == UNNAMED

    @property
    def is_lathe(self) -> bool:
        return self.is_preset and self.machine.name.endswith("lathe")


def shop_of(path: Path | None, job: MachineKeys, spindle: Spindle | None = None) -> Shop:
    """With no `path` there is no configuration. Only `spindle` wins over a machine's own key."""
    file = read_config_file(path) if path else None
    return _shop_in(path or DEFAULT_CONFIG, file, job).with_spindle(job, spindle)


def _shop_in(path: Path, file: ConfigFile | None, job: MachineKeys) -> Shop:
    own = file.machines if file else {}
    name = job.machine or (next(iter(own)) if len(own) == 1 else UNNAMED)
    if file and name in own:
        config = build_config(path, file)
        return Shop(config, config.machines[name], file)
    if name not in _presets():
        raise InputError(f'No machine or preset is named "{name}". {suggest(name, _names(file))}')
    section, guessed = _refined(_presets()[name], job)
    machines = {**own, name: section}
    whole = (
        file.model_copy(update={"machines": machines}) if file else ConfigFile(machines=machines)
    )
    config = build_config(path, whole)
    return Shop(config, config.machines[name], file, guessed, is_preset=True)


@cache
def _presets() -> dict[str, dict[str, Any]]:
    return dict(read_toml(Path(__file__).with_suffix(".toml"))["machines"])


def _names(file: ConfigFile | None) -> list[str]:
    names = {**(file.machines if file else {}), **_presets()}
    return [name for name in names if name != UNNAMED]


def _refined(preset: dict[str, Any], job: MachineKeys) -> tuple[MachineSection, frozenset[str]]:
    stated: dict[str, Any] = {
        "n_rpm": job.top_rpm and [0, job.top_rpm],
        "f_mm_min": job.top_feed_mm_min and [0, job.top_feed_mm_min],
        "spindle_curve": job.power_kw and [[1, job.power_kw]],
        "acceleration_mm_s2": job.acceleration_mm_s2,
        "rapid_mm_min": job.rapid_mm_min,
    }
    keys = preset | {key: value for key, value in stated.items() if value}
    if curve := keys.get("spindle_curve"):  # the power stays, however fast the program proves it
        keys["spindle_curve"] = [*curve, [1e7, curve[-1][1]]]
    return MachineSection(**keys), frozenset(key for key, value in stated.items() if not value)


def sure_top_rpm(shop: Shop, proven: Machine) -> float:
    """The speed that the machine surely reaches, or 0 if nothing tells.

    A post may write any S and leave it to the control's clamp, so only a usual one is believed.
    """
    if not shop.is_unnamed or "n_rpm" not in shop.guessed:
        return shop.machine.n_rpm[1]
    top_rpm = proven.n_rpm[1]
    return top_rpm if top_rpm % _ROUND_RPM == 0 and top_rpm <= _MOST_USUAL_RPM else 0.0


def as_proven(shop: Shop, program: Program) -> Machine:
    """A program that runs at some speed or feed shows that its machine can."""
    machine, words = shop.machine, program.words
    moves, is_feed = program.moves, program.moves["motion"] != Motion.RAPID
    # Near the axis, G96 with no clamp asks for more than any spindle has.
    is_asked = (moves["marks"] & Mark.SURFACE_SPEED > 0) & (words["top_rpm"] == float("inf"))
    may_be_scaled = words["is_feed_bare"] & (not shop.is_unnamed)
    for key, is_doubtful in ("n_rpm", is_asked), ("f_mm_min", is_asked | may_be_scaled):
        if key in shop.guessed:
            is_run = is_feed & (moves[key] > 0) & (moves[key] < 1e7)
            if (is_run & ~is_doubtful).any() or not shop.is_unnamed:
                is_run &= ~is_doubtful
            low, high = getattr(machine, key)
            machine = replace(machine, **{key: (low, float(moves[key][is_run].max(initial=high)))})  # type: ignore[arg-type]
    return machine
