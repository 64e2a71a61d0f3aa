"""`materials`, as a user runs it."""

import re
from pathlib import Path

from support.shop import edgeopt_json, write_shop


def test_the_list_is_the_manuals(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "materials.md").read_text()
    rows = re.findall(r"^\| (\w+) \| (`.*`) \| (.*) \|$", page, re.MULTILINE)
    written = {
        (name.strip("`"), group) for group, *lists in rows for name in ", ".join(lists).split(", ")
    }
    listed = edgeopt_json("materials", cwd=tmp_path)
    assert {(row["name"], row["group"]) for row in listed} == written


def test_one_material_is_shown_as_the_shop_has_set_it(tmp_path):
    as_sold = edgeopt_json("materials", "42 CrMo 4", cwd=tmp_path)
    assert (as_sold["name"], as_sold["kc11_n_mm2"], as_sold["is_estimate"]) == ("4140", 1775, False)
    config = write_shop(tmp_path)
    config.write_text(config.read_text() + "\n[materials.4140]\nhardness_hrc = 40")
    hard = edgeopt_json("materials", "1.7225", "-c", config)
    assert hard["hardness_hb"] == 371 and hard["is_estimate"] and "SCM440" in hard["aliases"]
    assert hard["slot_vc_m_min"] < 0.7 * as_sold["slot_vc_m_min"]
