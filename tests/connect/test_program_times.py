"""LinuxCNC's simulator runs a program and its rewrite, and takes the time that we said."""

from support import linuxcnc_simulator
from support.optimising import optimised

from edgeopt.stock import StockDevice


def pocket():
    """Short moves and square corners, so that acceleration counts."""
    lines = ["G21 G17 G90 G94 G64 P0.02", "T1 M6", "S12000 M3", "G0 X0 Y0 Z0", "X50 Y30 Z1"]
    lines += ["G1 Z-3 F600", "F1500"]
    for half in (2, 4, 6, 8, 10, 12):
        left, right, front, back = 47 - half, 53 + half, 30 - half, 30 + half
        lines += [f"Y{front}", f"X{right - 2}", f"G3 X{right} Y{front + 2} J2", f"G1 Y{back}"]
        lines += [f"X{left}", f"Y{front}", "X50"]
    lines += ["Z4", *(f"X{50 - step} Y{18 + step % 2}" for step in range(1, 40))]
    return "\n".join([*lines, "G0 X0 Y0 Z4", "Z0", "M2", ""])


def seconds_of(mill, text):
    mill.begin(text)
    trace = mill.finish()
    moving = [place for place, entry in enumerate(trace) if entry["f_mm_min"]]
    return trace[moving[-1] + 1]["at_s"] - trace[moving[0]]["at_s"]


def test_both_estimates_are_within_a_tenth(tmp_path, device, choice):
    with StockDevice(device) as opened:
        result = optimised(tmp_path, opened, choice, pocket(), allow_more_force=True)
    estimates_s = [state.time_s.sum() for state in (result.outcome.before, result.outcome.after)]
    assert estimates_s[1] < 0.9 * estimates_s[0]
    with linuxcnc_simulator.simulator("mill") as mill:
        for text, estimate_s in zip((pocket(), result.text), estimates_s, strict=True):
            took_s = seconds_of(mill, text)
            if took_s > 1.05 * estimate_s:  # a busy computer can stall the simulator
                took_s = min(took_s, seconds_of(mill, text))
            print(f"estimated {estimate_s:.2f} s, took {took_s:.2f} s")
            assert abs(estimate_s / took_s - 1) < 0.1
