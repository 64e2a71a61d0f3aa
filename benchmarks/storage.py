"""What a machine at 10 Hz adds to the history in an hour: `python benchmarks/storage.py`.

Simulated mills follow a program and the advice, through Mosquitto and the real service. The figure
is the growth of the SQLite file's tables and indexes, less `receipts`, which stops growing.
"""

import argparse
import json
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from lookahead_load import running
from rig import cpu_s

_SIZES = """
    SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name)
    WHERE tbl_name <> 'receipts' GROUP BY 1"""


def measure(folder: Path, machines: int, seconds: float, interval_s: float) -> dict:
    more = f"[optimizer]\ninterval_s = {interval_s}\n"
    with running(folder, "program", machines, 10, more) as (service, floor):
        floor.run(min(seconds, 10))
        before, heard, used_s = Counter(dict(service.sql(_SIZES))), len(floor.heard), cpu_s(service)
        floor.run(seconds)
        grown, used_s = Counter(dict(service.sql(_SIZES))) - before, cpu_s(service) - used_s
    hours = machines * seconds / 3600
    return {
        "mb_an_hour": round(grown.total() / 1e6 / hours, 1),
        "of_that": {name: round(size / 1e6 / hours, 1) for name, size in grown.most_common(4)},
        "answers_per_s": round((len(floor.heard) - heard) / machines / seconds, 1),
        "cores": round(used_s / seconds, 3),
    }


def share_in_files(database: Path) -> float:
    """The size of the bulky tables as files of the archive, over their size in the database."""
    from edgeopt.history.store import tables
    from edgeopt.history.store.archive import Draft

    (folder := database.with_name("files")).mkdir()
    with closing(sqlite3.connect(database)) as connection:
        sizes, connection.row_factory = dict(connection.execute(_SIZES)), sqlite3.Row
        for view in tables.PACKED:
            draft = Draft(view)
            for row in connection.execute(f"SELECT * FROM {view.name}"):
                draft.add(row)
            draft.save(folder)
    filed = sum(path.stat().st_size for path in folder.iterdir())
    return round(filed / sum(sizes[packed.table.name] for packed in tables.PACKED.values()), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--interval", type=float, default=1, help="[optimizer] interval_s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), options.machines, options.seconds, options.interval)
        print(json.dumps(result | {"share_in_files": share_in_files(Path(folder, "edgeopt.db"))}))


if __name__ == "__main__":
    main()
