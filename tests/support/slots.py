"""A mill with a folder of programs, and a part whose cuts are known by construction."""

SHOP = """
[optimizer]
{optimizer}
[mqtt]
port = {port}
[tools]
em12 = {{ type = "flat", diameter_mm = 12, teeth = 4, runout_mm = 0, \
limits.peak_force_n.max = 900 }}
em6 = {{ type = "flat", diameter_mm = 6 }}
drill = {{ type = "drill", diameter_mm = 8 }}
tap = {{ type = "tap", diameter_mm = 10 }}
"""
MILL = """
[machines.{name}]
n_rpm = [100, 12000]
f_mm_min = [10, 10000]
material = "steel"
tools = {{ "1" = "em12", "2" = "em6", "3" = "drill", "4" = "tap" }}
programs = "programs"
"""
ROUGH_JOB = "stock = [0, 0, -20, 60, 80, 0]\n"
JOB = ROUGH_JOB + "stock_tolerance_mm = 0\nstock_alone = true\n"
# Along the block's front edge, through its middle, along its back edge, and through it again.
PART = """O1234 (SLOTS)
G21 G17 G90 G94
T1 M6
S3000 M3
G0 X-10 Y-3.6 Z5
G0 Z-3
G1 X70 F900
G1 Y25
G1 X-10
G1 Y83.6
G1 X70
G1 Y55
G1 X-10
G0 Z5
M30
"""
SIDE_LINES, SLOT_LINES, SIDE_MM = (7, 11), (9, 13), 2.4


def write_mill(folder, optimizer="", port=1883, extra="", machines=("vmc",)):
    """Returns the configuration's path. `extra` is more TOML, inside the last machine."""
    (folder / "programs").mkdir(exist_ok=True)
    mills = "".join(MILL.format(name=name) for name in machines)
    (path := folder / "edgeopt.toml").write_text(
        SHOP.format(optimizer=optimizer, port=port) + mills + extra
    )
    return path


def write_part(folder, text=PART, job=JOB, name="part.nc"):
    if job is not None:
        (folder / "programs" / f"{name}.toml").write_text(job)
    (path := folder / "programs" / name).write_text(text)
    return path
