"""How a retrained model is judged against the one in use."""

from types import SimpleNamespace

import numpy as np

from edgeopt.models.training.table import Table
from edgeopt.service.retrain import Validation, _errors

NEWEST = Table(("n_rpm",), ("force_n",), np.ones((3, 1)), np.array([[100], [100], [np.nan]]))


def is_better(*forces_n):
    model = SimpleNamespace(predict=lambda rows: np.transpose([forces_n]))
    return Validation(NEWEST, None, {"force_n": 10.0}, _errors(model, NEWEST)).is_better


def test_a_model_that_gives_no_number_for_a_measured_cut_is_not_better():
    assert is_better(101, 99, 500)
    assert not is_better(101, np.nan, 500)
