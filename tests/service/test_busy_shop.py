"""Whatever valid things happen, in whatever order, the real service goes on answering.

A long run needs an idle computer, as it also fails on an answer that is late:

    EDGEOPT_BUSY_S=3600 EDGEOPT_BUSY_SEED=2 pytest -s tests/service/test_busy_shop.py
"""

import os
import time

from support.busy_shop import BusyShop


def test_no_exit_no_internal_error_and_no_silent_machine(tmp_path, mosquitto, watcher, pinned):
    seed = int(os.environ.get("EDGEOPT_BUSY_SEED", "1"))
    until_s = time.monotonic() + float(os.environ.get("EDGEOPT_BUSY_S", "0"))
    shop = BusyShop(tmp_path, mosquitto.port, watcher, pinned, seed)
    try:
        shop.run(18)
        while time.monotonic() < until_s and "Traceback" not in shop.service.log():
            shop.run(18)
    finally:
        status = shop.service.stop()
        print(dict(sorted(shop.counts.items())))
    log = shop.service.log()
    assert "Traceback" not in log, log[log.index("Traceback") - 200 :][:5000]
    assert (status, shop.failures) == (0, [])
    assert not (shop.counts["late"] and "EDGEOPT_BUSY_S" in os.environ)
    assert {"advice from given", "advice from load", "advice from program"} <= shop.counts.keys()
    assert not shop.service.sql("SELECT reason FROM rejected WHERE reason LIKE '%internal error%'")
