"""What is made off the loop, at a stop."""

import subprocess
import sys

STOPPED_MIDWAY = """
import threading, time
from edgeopt.service.background import Background

def make(name):
    begun.set()
    closed.wait()
    time.sleep(0.2)
    print(name)
    return threading.Event()

begun, closed = threading.Event(), threading.Event()
plans = Background("plans", lambda _: None)
for name in ("in hand", "waiting"):
    plans.fetch(name, lambda name=name: make(name), "mill")
begun.wait()
plans.close()
closed.set()
"""


def test_a_stop_lets_the_plan_in_hand_end_and_begins_no_other():
    assert subprocess.check_output([sys.executable, "-c", STOPPED_MIDWAY], text=True) == "in hand\n"
