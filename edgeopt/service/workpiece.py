"""The part's material, from the job, the machine and the program's own comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edgeopt.cutting.materials import Material, Materials
from edgeopt.cutting.speeds import hss_m_min
from edgeopt.gcode.moves import Notice
from edgeopt.gcode.reading import Program
from edgeopt.importers.text import byte_for_byte
from edgeopt.plan.setup import Workpiece
from edgeopt.service.config.loader import Config

_HEAD_COMMENTS, _LONGEST_COMMENT = 100, 200
_TOPIC = re.compile(
    r"\b(?:MATERIA?AL[EI]?|MATI\S{1,2}RE|MAT'?L|MAT|WERKSTOFF|ROHTEIL|MALZEME|STOCK|BLANK)\b"
)
_FAMILY = re.compile(
    r"\b(?:STEEL|STAINLESS|IRON|TITANIUM|INCONEL|ACRYLIC|ALUMINI?UM|BRASS|(?:EDEL)?STAHL|INOX|ACERO"
    r"|ACIER|ACCIAIO)\b"
)
_OF_A_TOOL = re.compile(r"\b(?:T\d+|TOOL(?! STEEL)|HIGH.SPEED|(?:END)?MILL|DRILL|INSERT|JAWS?)\b")
# In "STOCK 410 X 304" no number is a grade.
_SIZES = re.compile(
    r"[\d.]+ *(?:MM|IN|\")?(?: *(?:X|BY|\*) *[\d.]+ *(?:MM|IN|\")?)+|^/BLOCK.*"
    r"|\b(?:D?[XYZ]|[DLWH]|DIA\w*|LENGTH|WIDTH)(?: *[=:] *| +)[-\d.]+"
    r"(?= *(?:MM|IN\b|[,)]|$|[A-Z]+ *[=:]))"
)
_MASTERCAMS_DEFAULT = re.compile(r"ALUMINUM (?:INCH|MM) - 2024")


class Mention(NamedTuple):
    material: Material
    line: int
    is_stated: bool  # or it is a hint, which can only make another material worse


def mentions_in(program: Program, materials: Materials) -> Iterator[Mention]:
    source = program.source
    for offset, raw in source.comments[:_HEAD_COMMENTS]:
        text = byte_for_byte(raw[:_LONGEST_COMMENT])
        topic = _TOPIC.search(text)
        if "EDGEOPT" in text or not (
            topic or (_FAMILY.search(text) and not _OF_A_TOOL.search(text))
        ):
            continue
        rest = _SIZES.sub(" ", text[topic.end() if topic else 0 :]).strip(" .:=-()")
        if material := materials.guess(rest):
            is_stated = bool(topic) and not _MASTERCAMS_DEFAULT.search(text)
            yield Mention(material, source.line_at(offset) + 1, is_stated)


def _is_worse(one: Material, other: Material) -> bool:
    return hss_m_min(one) < hss_m_min(other) or one.group == "plastic" != other.group


def workpiece_of(
    program: Program, given: str | None, config: Config, machine: str
) -> tuple[Workpiece | None, list[Notice]]:
    """What is `given` settles it. Otherwise the worse of the machine's and a comment's counts."""
    usual, mentions = (
        config.file.machines[machine].material,
        [*mentions_in(program, config.materials)],
    )
    name, source = (given, "the job") if given else (usual, f"[machines.{machine}]")
    stated = config.materials.find(name) if name else None
    if not any(each.is_stated for each in mentions):
        mentions = [each for each in mentions if stated and _is_worse(each.material, stated)]
    if not mentions:
        return Workpiece(name, source) if name else None, []
    (said, line, _), notices = min(mentions, key=lambda each: hss_m_min(each.material)), []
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
