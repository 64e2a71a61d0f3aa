"""Work materials by name, and the configuration's sections [materials.NAME]."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

import numpy as np

from edgeopt.cutting.grade_names import built_in, grade_in, name_key
from edgeopt.cutting.grades import GRADES, Group, Material
from edgeopt.errors import InputError

if TYPE_CHECKING:  # the search's child starts sooner without pydantic
    from edgeopt.cutting.section import MaterialSection

__all__ = ["Group", "Material", "Materials"]

_BRINELL_BY_ROCKWELL_C = {20: 226, 25: 253, 30: 286, 35: 327, 40: 371, 45: 421, 50: 481, 55: 560,
                          60: 654, 65: 739, 70: 830}  # fmt: skip
_HARDENED_HB = _BRINELL_BY_ROCKWELL_C[45]


_MOST_SPELLINGS = 1000  # that are remembered, as messages can bring any number


class Materials:
    """A shop's own materials, over the built-in grades."""

    def __init__(self, sections: Mapping[str, "MaterialSection"]) -> None:
        self._spellings: dict[str, str] = {}
        self._found: dict[str, Material] = {}
        for name in sections:
            if not name_key(name):
                raise InputError(f'[materials."{name}"] needs a letter or a digit in its name.')
            if (twin := self._spellings.setdefault(name_key(name), name)) != name:
                raise InputError(
                    f"[materials.{twin}] and [materials.{name}] are one name, as case, spaces "
                    "and punctuation do not count. Rename one."
                )
        likes = {name: self._own_like(name, section) for name, section in sections.items()}
        order = TopologicalSorter({name: [like] if like else [] for name, like in likes.items()})
        try:
            names = list(order.static_order())
        except CycleError as error:
            circle = " is like ".join(reversed(error.args[1]))
            raise InputError(f"[materials] go in a circle: {circle}. End it at a grade.") from None
        self._own: dict[str, Material] = {}
        for name in names:
            like = self._own[own] if (own := likes[name]) else _grade_for(name, sections[name])
            self._own[name] = _changed(like, name, sections[name])

    @property
    def names(self) -> list[str]:
        """The shop's own first, and then the grades that they do not replace."""
        replaced = {grade.name for grade in map(built_in, self._own) if grade}
        return [*self._spellings.values(), *(name for name in GRADES if name not in replaced)]

    def find(self, name: str) -> Material:
        if name not in self._found:
            own = self._own_name(name)
            if not (material := self._own[own] if own else built_in(name)):
                raise InputError(_unknown(name, self._own))
            if len(self._found) >= _MOST_SPELLINGS:
                return material
            self._found[name] = material
        return self._found[name]

    def guess(self, text: str) -> Material | None:
        """The material that a preset's name is about, or None if it names none, or several."""
        if own := self._spellings.get(name_key(text)):
            return self._own[own]
        return grade_in(text)

    def _own_name(self, name: str) -> str | None:
        """A section that is named for a grade answers to all of that grade's names."""
        if own := self._spellings.get(name_key(name)):
            return own
        grade = built_in(name)
        owns = [own for own in self._spellings.values() if grade and built_in(own) is grade]
        if len(owns) > 1:
            raise InputError(f'The material "{name}" could be {" or ".join(owns)}. Name one.')
        return owns[0] if owns else None

    def _own_like(self, name: str, section: "MaterialSection") -> str | None:
        if section.like is None:
            return None
        own = self._own_name(section.like)
        return None if own == name and built_in(section.like) else own


def _unknown(name: str, own: Iterable[str]) -> str:
    known = [*own, *(each for grade in GRADES.values() for each in (grade.name, *grade.aliases))]
    near = difflib.get_close_matches(name[:80], known, n=1, cutoff=0.7)
    hint = f'Did you mean "{near[0]}"? ' if near else ""
    return (
        f'There is no material "{name:.80}". {hint}`edgeopt materials` lists the grades, and '
        "[materials.NAME] with `like` adds your own."
    )


def _grade_for(name: str, section: "MaterialSection") -> Material:
    if grade := built_in(section.like or name):
        return grade
    if section.like:
        raise InputError(f"[materials.{name}] like: {_unknown(section.like, ())}")
    raise InputError(f'[materials.{name}] needs the nearest grade, as in like = "4140".')


def _changed(like: Material, name: str, section: "MaterialSection") -> Material:
    material = replace(like, name=name, like=like, aliases=())
    hardness_hb = section.hardness_hb
    if section.hardness_hrc:
        scale = _BRINELL_BY_ROCKWELL_C
        hardness_hb = float(np.interp(section.hardness_hrc, list(scale), list(scale.values())))
    if hardness_hb:
        material = _at_hardness(material, hardness_hb)
    own = section.model_dump(include={"kc11_n_mm2", "mc", "radial_ratio"}, exclude_none=True)
    return replace(
        material,
        speed_factor=material.speed_factor * (section.speed_factor or 1),
        source="shop" if section.kc11_n_mm2 else material.source,
        **own,
    )


def _at_hardness(material: Material, hardness_hb: float) -> Material:
    if material.hardness_hb is None:
        raise InputError(f"[materials.{material.name}] is {material.group}: it takes no hardness.")
    ratio = hardness_hb / material.hardness_hb
    if ratio < 0.5:
        raise InputError(
            f"[materials.{material.name}] has {hardness_hb:.0f} HB, under half of its grade's "
            f"{material.hardness_hb:.0f}. Take a softer grade, or hardness_hrc if it is Rockwell C."
        )
    if ratio < 1:
        ratio **= 0.5  # soft metal is gummy, and gives back only part of what hardness takes
    if material.group in ("P", "M", "K") and hardness_hb >= _HARDENED_HB:
        hard = GRADES["hardened-steel"]
        material = replace(
            material, group="H", radial_ratio=hard.radial_ratio, taylor_n=hard.taylor_n
        )
    return replace(
        material,
        hardness_hb=hardness_hb,
        kc11_n_mm2=material.kc11_n_mm2 * ratio**0.6,
        speed_factor=material.speed_factor / ratio,
        chip_factor=material.chip_factor / max(ratio, 1) ** 0.6,
        source="estimate",
    )
