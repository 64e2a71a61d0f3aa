"""Looking ahead on LinuxCNC's mill simulator, through the bridge and Mosquitto."""

import json
from contextlib import ExitStack, closing

from support import linuxcnc_simulator
from support.linuxcnc_simulator import RunningBridge
from support.running import RunningService, Watcher, wait_for
from support.slots import PART, SIDE_LINES, SLOT_LINES, write_mill, write_part

# The work's zero is away from the machine's, and the tool has a length.
SET_ZERO = "G21\nG10 L2 P1 X100 Y50 Z-30\nT1 M6 G43\nG0 X-10 Y-3.6 Z5\nM2\n"
PROGRAM = PART.replace("O1234 ", "").replace("T1 M6", "T1 M6 G43")
AUTO = 'mode = "auto"\nmax_step_percent = 25\nacceleration_mm_s2 = 2000\n'
# The tool's radius is 6, and each slot runs from x = 60 to 0. Its force builds up and fades.
SLOT_FROM_MM, FULL_FROM_MM, FULL_UNTIL_MM = 66, 63, 5


def x_of(entry):
    return entry["position"][0] - 100


def test_the_override_is_down_before_each_slot(tmp_path, mosquitto, pinned):
    with ExitStack() as stack:
        watcher = stack.enter_context(closing(Watcher(mosquitto.port)))
        mill = stack.enter_context(linuxcnc_simulator.simulator("mill"))
        config = write_mill(tmp_path, pinned, mosquitto.port, AUTO)
        write_part(tmp_path, PROGRAM, name="part.ngc")
        stack.callback((service := RunningService(config)).stop)
        mill.order("run", mill.write("zero.ngc", SET_ZERO))
        wait_for(lambda: "Simulated part.ngc" in service.log(), 120)
        watcher.wait_status("online")
        bridge = RunningBridge(mill, "--machine", "vmc", "--port", mosquitto.port)
        stack.callback(bridge.stop)
        mill.begin(PROGRAM)
        trace = mill.finish()
        assert "Traceback" not in bridge.log() + service.log() and "not fit" not in service.log()

    cuts = [json.loads(message.payload) for message in watcher.on("vmc/telemetry")]
    for line, y_mm in zip((*SIDE_LINES, *SLOT_LINES), (-3.6, 83.6, 25, 55), strict=True):
        places = {(t["y_mm"], t["z_mm"]) for t in cuts if t["line"] == line and 0 < t["x_mm"] < 60}
        assert places == {(y_mm, -3)}
    answers = [answer for answer in watcher.answers("vmc") if answer["status"] == "recommend"]
    assert {answer["engagement"]["source"] for answer in answers} == {"program"}
    slot_percent = min(
        a["feed_override_percent"] for a in answers if a["engagement"]["ae_mm"] == 12
    )
    assert slot_percent < 82  # where the upper bound of the peak force is 900 N
    for line in SLOT_LINES:
        first = next(place for place, entry in enumerate(trace) if entry["line"] == line)
        own = [entry for entry in trace if entry["line"] == line]
        outside = [entry for entry in own if x_of(entry) > SLOT_FROM_MM]
        inside = [entry for entry in own if FULL_UNTIL_MM < x_of(entry) <= FULL_FROM_MM]
        inside.append([entry for entry in own if x_of(entry) > FULL_FROM_MM][-1])
        assert outside[-1]["feed"] < 100 and max(entry["feed"] for entry in inside) <= slot_percent
        assert max(entry["feed"] for entry in trace[:first] if entry["line"] == line - 1) > 120
        print(f"Line {line} began at {own[0]['feed']} %, and the slot at {outside[-1]['feed']} %.")
    assert trace[-1]["feed"] == 100
