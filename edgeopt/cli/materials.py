"""`materials`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeopt.cli.common import JsonOption, print_json, print_table
from edgeopt.resources import DEFAULT_CONFIG

if TYPE_CHECKING:
    from edgeopt.cutting.materials import Material

_COLUMNS = ("name", "group", "kc11_n_mm2", "mc", "hardness_hb", "slot_vc_m_min", "source")


def materials(
    name: Annotated[str | None, typer.Argument(help="Any name of one material.")] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="Adds the shop's own.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the work materials, or show one."""
    from edgeopt.cutting.materials import Materials
    from edgeopt.service.config.reading import read_config_file

    config = config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)
    known = Materials(read_config_file(config).materials if config else {})
    rows = [_facts(known.find(each)) for each in (known.names if name is None else [name])]
    if as_json:
        print_json(rows if name is None else rows[0])
    elif name is None:
        print_table(_COLUMNS, [[row[column] for column in _COLUMNS] for row in rows])
    else:
        facts = rows[0] | {"aliases": ", ".join(rows[0]["aliases"])}
        shown = [(key, value) for key, value in facts.items() if value not in (None, "")]
        print_table(shown[0], shown[1:])


def _facts(material: "Material") -> dict[str, Any]:
    from edgeopt.cutting.grade_names import built_in
    from edgeopt.cutting.speeds import reference
    from edgeopt.cutting.tools import Tool

    end_mill = Tool("", "flat", diameter_mm=12, teeth=4, flute_length_mm=24, stickout_mm=36)
    slot, grade = reference(end_mill, material), built_in(material.name)
    return {
        "name": material.name,
        "like": material.like.name if material.like else None,
        "group": material.group,
        "kc11_n_mm2": round(material.kc11_n_mm2, 1),
        "mc": material.mc,
        "source": material.source,
        "is_estimate": material.is_estimate,
        "radial_ratio": material.radial_ratio,
        "taylor_n": material.taylor_n,
        "hardness_hb": material.hardness_hb and round(material.hardness_hb),
        "slot_vc_m_min": round(slot.vc_m_min),
        "slot_fz_mm": round(slot.chip_mm, 3),
        "aliases": [n for n in (grade.name, *grade.aliases) if n != material.name] if grade else [],
    }
