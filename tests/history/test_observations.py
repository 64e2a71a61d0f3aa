"""What `train --from-history` gets from a long history."""

import json

import numpy as np
import pytest

from edgeopt.history.observations import read_history
from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database
from edgeopt.models.training.table import Table

CORNERS = np.array([[500.0, 1, 0], [1500, 3, 1]])
LIKE = Table(
    ("n_rpm", "ap_mm", "coolant"),
    ("power_kw", "ra_um"),
    CORNERS,
    np.ones((2, 2)),
    {"coolant": ["dry", "wet"]},
)


def tables_of(folder, observations):
    same = {"machine": "lathe", "ts": "", "tool": "1", "recipe": "rough", "predicted": 1.0}
    rows = [
        same | {"name": name, "measured": measured, "inputs": json.dumps(inputs)}
        for name, measured, inputs in observations
    ]
    engine = open_database(store := folder / "edgeopt.db")
    with engine.begin() as connection:
        connection.execute(tables.observations.insert(), rows)
    engine.dispose()
    return read_history(store, ["rough"], LIKE)


def test_a_setting_counts_once_and_the_newest_quarter_stays_apart(tmp_path):
    dry = {"n_rpm": 1000, "ap_mm": 2, "coolant": "dry"}
    useless = [
        ("power_kw", 9, dry | {"n_rpm": 2000}),
        ("power_kw", 9, dry | {"coolant": "mist"}),
        ("power_kw", 9, {"n_rpm": 1000, "coolant": "dry"}),
        ("force_n", 9, dry),
    ]
    others = [("power_kw", 5, dry | {"coolant": "wet"}), ("ra_um", 0.8, dry)]
    usual = [("power_kw", 2 + row % 2, dry) for row in range(5994)]
    older, newest = tables_of(tmp_path, [*useless, *others, *usual, *[("power_kw", 7, dry)] * 2000])
    found = sorted(np.nan_to_num(np.c_[older.inputs, older.outputs]).tolist())
    assert found == [[1000, 2, 0, 0, 0.8], [1000, 2, 0, 2.5, 0], [1000, 2, 1, 5, 0]]
    assert newest.outputs[:, 0].tolist() == [7]


def test_many_settings_become_a_few_hundred_that_keep_a_linear_law(tmp_path):
    points = np.random.default_rng(0).uniform(*CORNERS[:, :2], (12_000, 2)).tolist()
    older, _ = tables_of(
        tmp_path,
        [
            ("power_kw", n_rpm / 1000 + ap_mm, {"n_rpm": n_rpm, "ap_mm": ap_mm, "coolant": "dry"})
            for n_rpm, ap_mm in points
        ],
    )
    assert 200 < len(older.inputs) <= 600
    assert older.outputs[:, 0] == pytest.approx(older.inputs @ [1 / 1000, 1, 0])
