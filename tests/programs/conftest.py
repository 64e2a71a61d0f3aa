from functools import partial

import pytest
from support.optimising import optimised

from edgeopt.programs.stock import StockDevice


@pytest.fixture(scope="module")
def stock_device(device):
    with StockDevice(device) as opened:
        yield opened


@pytest.fixture
def optimise(tmp_path, stock_device, choice):
    return partial(optimised, tmp_path, stock_device, choice)
