"""Asks the database how it would run a query."""

import re
from pathlib import Path

from edgeopt.history.query import VIEWS
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading

# `m` is latest_state's name for machines, and `step` is a list that the query brings along.
_SMALL = {"machines", "m", "step", "CONSTANT", *VIEWS, *(table.name for table in tables.ADDED_UP)}
_SMALL -= {tables.telemetry_peaks.name, tables.state_times.name}  # read by machine and time
_SMALL.add(tables.program_runs.name)  # a row for each part
_SMALL |= {"run", "reading"}  # one packed row's numbers, and a subquery whose own plan is judged
# An index that is searched by machine alone still reads all of that machine's rows.
_SQLITE_SCAN = re.compile(r"SCAN (\w+)|SEARCH (\w+) USING (AUTOMATIC|.*_by_machine (?!.*ts))")


def unindexed_reads(store, query, parameters=None):
    """The steps of the plan that read all of a table other than a roll-up or `machines`."""
    with reading(store) as connection:
        cursor = connection.connection.cursor()
        if isinstance(store, Path):
            plan = cursor.execute(f"EXPLAIN QUERY PLAN {query}", parameters or ())
            scans = (_SQLITE_SCAN.match(row[-1]) for row in plan)
            return [scan[0] for scan in scans if scan and (scan[1] or scan[2]) not in _SMALL]
        for way in ("seqscan", "mergejoin", "hashjoin"):  # which it prefers while tables are small
            cursor.execute(f"SET enable_{way} = off")
        [[[plan]]] = cursor.execute(f"EXPLAIN (FORMAT JSON) {query}", parameters).fetchall()
        return [
            f"{node['Node Type']} {node['Relation Name']}"
            for node in _nodes(plan["Plan"])
            if node.get("Relation Name", "machines") not in _SMALL
            and not node.keys() & {"Index Cond", "Recheck Cond"}
        ]


def _nodes(node):
    yield node
    for child in node.get("Plans", ()):
        yield from _nodes(child)
