"""What the service learns of a batch in a closed loop goes back into the program's file."""

import csv

from support.shop import edgeopt_json
from support.slot_mill import SlotMill, peak_n
from support.slots import write_mill, write_part

from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.service.programs.tracks import read_track

HARDNESS, LIMIT_N = 1.45, 900


def test_a_hard_batch_slows_the_slots_in_the_file(tmp_path, pinned):
    path = write_mill(tmp_path, pinned, extra='mode = "auto"')
    config, part = load_config(path), write_part(tmp_path)
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        mill = SlotMill(config, planner, read_track(config, "vmc", part), hardness=HARDNESS)
        mill.cut_part()
    database = open_database(config.store)
    with database.begin() as connection:
        connection.execute(tables.tool_memories.insert(), mill.rows["tool_memories"])
    database.dispose()

    def optimised(*options):
        blocks = tmp_path / "blocks.csv"
        options = "--keep-speed", "--learned", "--blocks", blocks, *options
        warnings = edgeopt_json("program", part, "-c", path, *options)["warnings"]
        rows = csv.DictReader(blocks.read_text().splitlines())
        f_mm_min = max(float(row["f_mm_min"]) for row in rows if float(row["ae_mm"] or 0) > 11.9)
        return HARDNESS * peak_n(12, f_mm_min / 3000 / 4), {each["kind"] for each in warnings}

    force_n, kinds = optimised()
    assert 0.83 * LIMIT_N < force_n < LIMIT_N and "learned" in kinds
    path.write_text(path.read_text() + '\n[materials.same]\nlike = "steel"\n')
    force_n, kinds = optimised("--material", "same")
    assert force_n > 1.1 * LIMIT_N and "nothing_learned" in kinds
