"""A machine's tool under what no control reports."""

import pytest

from edgeopt.errors import InputError
from edgeopt.service.config.loader import load_config
from edgeopt.service.preflight import preflight

SHOP = """
tools.em = { type = "flat", diameter_mm = 6 }
machines.vmc = { n_rpm = [100, 8000], f_mm_min = [1, 4000], tools."NUMBER" = "em" }
"""


@pytest.mark.parametrize(
    "number, cause",
    [("-1", "is negative"), ("7,8", "is more than one"), (" ", "is blank"), ("7 ", "has a space")],
)
def test_it_does_not_run_but_the_settings_of_old_answers_still_load(tmp_path, number, cause):
    (path := tmp_path / "shop.toml").write_text(SHOP.replace("NUMBER", number))
    config = load_config(path)
    with pytest.raises(InputError, match=rf'\[machines.vmc\] tools."{number}" {cause}'):
        preflight(path, config.file)
