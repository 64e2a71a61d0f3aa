"""The part's material, from the job, the machine and the program's own comments."""

import re

from edgeopt.cutting.materials import Material, Materials
from edgeopt.cutting.speeds import hss_m_min
from edgeopt.programs.moves import Notice
from edgeopt.programs.reading import Program
from edgeopt.programs.setup import Workpiece
from edgeopt.service.config.loader import Config

_HEAD_COMMENTS, _LONGEST_COMMENT = 100, 200
_MATERIAL = re.compile(r"\b(?:MATERIAL|MAT'?L|MAT|WERKSTOFF|STOCK|BLANK)\b")


def named_material(program: Program, materials: Materials) -> tuple[Material, int] | None:
    """The hardest that a comment near the top names, and its line."""
    source, named = program.source, []
    for offset, raw in source.comments[:_HEAD_COMMENTS]:
        text = raw[:_LONGEST_COMMENT].decode("latin-1")
        if (topic := _MATERIAL.search(text)) and "EDGEOPT" not in text:
            rest = text[topic.end() :].strip(" .:=-)")
            if material := materials.guess(rest):
                named.append((material, source.line_at(offset) + 1))
    return min(named, key=lambda each: hss_m_min(each[0]), default=None)


def workpiece_of(
    program: Program, given: str | None, config: Config, machine: str
) -> tuple[Workpiece | None, list[Notice]]:
    """What is `given` settles it. Otherwise the worse of the machine's and a comment's counts."""
    usual, comment = (
        config.file.machines[machine].material,
        named_material(program, config.materials),
    )
    name, source = (given, "the job") if given else (usual, f"[machines.{machine}]")
    stated = config.materials.find(name) if name else None
    if not comment:
        return Workpiece(name, source) if name else None, []
    (said, line), notices = comment, []
    from_comment = Workpiece(said.name, f"the comment in line {line}")
    if not (name and stated):
        return from_comment, []
    workpiece = Workpiece(name, source)
    is_worse = hss_m_min(said) < hss_m_min(stated)
    if said.family != stated.family or (is_worse and not given):
        if not given:
            may_melt = "plastic" in (said.group, stated.group)
            workpiece = (from_comment if is_worse else workpiece)._replace(may_melt=may_melt)
        detail = f"this comment names {said.name}, and {source} has {name}. "
        detail += f"{workpiece.material} is taken" + ". Give --material to settle it" * (not given)
        notices.append(Notice(line, "other_material", detail))
    return workpiece, notices
