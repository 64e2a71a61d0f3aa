"""install.sh and the units under real systemd, on a box with a GRBL board at its serial port.

A start takes half a minute there, so these tests share one box and one job, and run in order.
"""

import json
import re
import socket
import sys
from pathlib import Path

import pytest
from support.grbl_board import Board
from support.guest import guest
from support.linuxcnc_simulator import require_modules
from support.manual import blocks, commands_for_root, page

CONFIG, PORT = "/etc/edgeopt/edgeopt.toml", "/run/edgeopt/router.tty"
# With no network, pip finds every dependency among the libraries that these tests run on.
OFFLINE = "PYTHONPATH=/libraries PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0"
UNRUN = set(commands_for_root())
SITE = f"/opt/edgeopt/lib/python3.{sys.version_info.minor}/site-packages"
SHOP = """
[store]
path = "/var/lib/edgeopt/edgeopt.db"

[web]
listen = "127.0.0.1:8080"

[tools.em6]
type = "flat"
diameter_mm = 6
teeth = 2
ap_mm = 1
ae_mm = 2

[machines.router]
n_rpm = [8000, 12000]
f_mm_min = [100, 3000]
material = "6061"
mode = "auto"
tools = { "1" = "em6" }
connect = { type = "grbl", url = "/dev/ttyS1" }
"""
LATHE = """
useradd --create-home cnc; cd /home/cnc
cp /src/tests/support/linuxcnc_lathe/* /src/tests/support/linuxcnc_panel.py .; chmod +x *.py
cp /usr/share/linuxcnc/linuxcnc.nml local.nml
printf 'G21\\nT1 M6\\nS1100 M3\\nG1 Z-400 F20\\nM2\\n' > part.ngc
mkfifo orders; touch answers; chown cnc *
systemd-run --uid cnc -d sh -c 'exec linuxcnc -r lathe.ini <>orders >answers'
"""
ADVICE = {"id": "1", "tool": "1", "status": "recommend", "apply": True}
ADVICE |= {"ts": "1999-01-01T00:00:00Z", "valid_until": "1999-01-01T00:00:59Z"}
ADVICE |= {"spindle_override_percent": 110, "feed_override_percent": 150}


def manuals(words, variables=""):
    """The manual's one command that has these words, for a shell that is root's already."""
    [line] = [line for line in commands_for_root() if re.search(words, line)]
    UNRUN.discard(line)
    return f"cd /src; {variables} {line.replace('sudo ', '')}"


def install(variables=""):
    return manuals("install.sh", f"{OFFLINE} {variables}")


@pytest.fixture(scope="module")
def board():
    with Board(on="socket") as simulated:
        yield simulated


@pytest.fixture(scope="module")
def box(tmp_path_factory, board):
    with (
        socket.create_connection(("127.0.0.1", board.port)) as cable,
        guest(tmp_path_factory.mktemp("box"), cable.fileno()) as box,
    ):
        box.sh(f"{install()}; echo /libraries > {SITE}/libraries.pth")
        box.write(CONFIG, SHOP)
        box.sh(manuals("edgeopt check"))
        box.sh(manuals("enable --now edgeopt$"))
        box.sh("useradd pat -G dialout")
        box.wait_for(lambda: box.run(f"test -c {PORT}")[0] == 0)
        box.sh(f"systemd-run -u sender --uid pat -r /usr/bin/python3 /sender.py {PORT}")
        yield box


def shown(box, name, unit="edgeopt"):
    return box.sh(f"systemctl show --value -p {name} {unit}")


def wait_for_log(box, text, unit="edgeopt"):
    box.wait_for(lambda: text in box.sh(f"journalctl -u {unit} -o cat"))


def wait_until_raised(box, board):
    """GRBL names no tool, so we do."""
    name_tool = """
        mosquitto_sub -t edgeopt/router/recommendation -C 1 -W 5 | grep unknown_tool
        mosquitto_pub -t edgeopt/router/telemetry -m '{"tool": 1}'
    """
    box.wait_for(lambda: board.now.feed_percent > 100 or not box.run(name_tool))


def wait_until_returned(box, board):
    box.wait_for(lambda: (board.now.spindle_percent, board.now.feed_percent) == (100, 100))


def tools_page(box, token, method="GET", **body):
    data = f"--json '{json.dumps(body)}'" if body else ""
    address = "http://127.0.0.1:8080/api/workbench/tools"
    return json.loads(box.sh(f"curl -s -X {method} --oauth2-bearer {token} {data} {address}"))


@pytest.fixture(scope="module")
def token(box):
    box.sh(f"edgeopt users add eve --role engineer --no-password -c {CONFIG}")
    return box.sh(f"edgeopt users token eve -c {CONFIG} 2>/dev/null")


def test_the_sandboxed_service_drives_a_board_through_its_own_broker(box, board):
    wait_until_raised(box, board)
    wait_for_log(box, "an embedded one runs on 127.0.0.1:1883")
    assert box.sh("stat -c '%U %G %a' /dev/ttyS1") == "root dialout 660"
    assert box.sh(f"stat -c %U /proc/{shown(box, 'MainPID')}") == "edgeopt"
    assert box.sh(f"stat -L -c '%G %a' {PORT}") == "dialout 660"
    listening = {line.split()[3] for line in box.sh("ss -Hltn").splitlines()}
    assert listening == {"127.0.0.1:1883", "127.0.0.1:8080"}


def test_the_manual_gives_the_watchdogs_time(box):
    assert shown(box, "WatchdogUSec") == "1min"
    assert "loop hangs for 60 s" in page("operations").read_text()


def test_a_python_in_a_home_folder_is_refused(box):
    box.sh("mkdir -p /home/pat; cp /usr/bin/python3 /home/pat; ln -s /home/pat/python3 /opt")
    status, said = box.run(install("PYTHON=/opt/python3"))
    assert status == 2 and "Name another in PYTHON" in said


def test_a_reload_keeps_the_process(box):
    process = shown(box, "MainPID")
    box.sh(manuals("systemctl reload"))
    box.wait_for(lambda: f"Reloaded {CONFIG}" in box.sh(manuals("journalctl")))
    assert shown(box, "MainPID") == process


def test_a_killed_service_returns_the_overrides_and_comes_back(box, board):
    wait_until_raised(box, board)
    box.sh(f"kill -KILL {shown(box, 'MainPID')}")
    wait_until_returned(box, board)
    assert shown(box, "ActiveState") != "active"  # so it was not the next service that did it
    box.wait_for(lambda: shown(box, "ActiveState") == "active")
    assert shown(box, "NRestarts") == "1"


def test_the_page_cannot_change_the_configuration(box, token):
    assert "may not write" in tools_page(box, token)["read_only"]


def test_an_upgrade_keeps_the_configuration_and_the_history(box, board):
    first = "SELECT min(ts) FROM recommendations"
    query = f"import sqlite3; print(*sqlite3.connect('edgeopt.db').execute('{first}').fetchone())"
    kept = f'cat {CONFIG}; cd /var/lib/edgeopt; /usr/bin/python3 -c "{query}"'
    before, process = box.sh(kept), shown(box, "MainPID")
    assert not before.endswith("None")
    box.sh(f"echo 'raise SystemExit' > {SITE}/edgeopt/service/service.py")  # the old release's
    wait_until_raised(box, board)
    seen = len(board.path)
    box.sh(install())
    assert shown(box, "MainPID") not in (process, "0")
    assert 100 in {sample.feed_percent for sample in board.path[seen:]}
    assert box.sh(kept) == before


def test_with_the_drop_in_the_page_saves_a_tool(box, token):
    """Its restart also takes up the shorter watchdog time that the next test needs."""
    path = re.search(r"`(/etc/systemd/\S+)`", page("workbench").read_text())[1]
    box.write(path, *blocks(page("workbench"), "ini"))
    box.write(Path(path).with_name("sooner.conf"), "[Service]\nWatchdogSec=20\n")
    box.sh("mkdir -p /srv/programs")
    box.sh(manuals("chown"))
    box.sh(manuals("daemon-reload"))
    version, keys = tools_page(box, token)["version"], {"type": "ball", "diameter_mm": "3"}
    assert "error" not in tools_page(box, token, "POST", version=version, name="ball3", keys=keys)
    assert "[tools.ball3]" in box.sh(f"cat {CONFIG}")


def test_a_hung_service_returns_the_overrides_and_is_started_again(box, board):
    wait_until_raised(box, board)
    process = shown(box, "MainPID")
    box.sh(f"kill -STOP {process}")
    wait_until_returned(box, board)
    wait_for_log(box, "Failed with result 'watchdog'")
    wait_for_log(box, "most recent call first")  # the dump may break off, as the threads run on
    box.wait_for(lambda: shown(box, "MainPID") not in (process, "0"))


def test_the_job_has_outlived_all_that_and_then_nothing_stays(box, board):
    box.sh("systemctl stop edgeopt")
    streamed = len(board.firmware.lines)
    box.wait_for(lambda: len(board.firmware.lines) > streamed + 2)
    box.sh("touch /enough")
    box.wait_for(lambda: shown(box, "SubState", "sender") != "running")
    assert shown(box, "Result", "sender") == "success"
    last = int(box.sh("journalctl -t python3 -u sender -o cat"))
    moves = [line for line in board.firmware.lines if line.startswith("N")]
    assert moves == [f"N{number} X5" for number in range(1, last + 1)]
    assert board.firmware.resets == 0
    box.wait_for(lambda: box.run("pgrep -u edgeopt")[0] == 1)
    assert box.sh("ls -A /run/edgeopt") == ""


def test_the_bridges_unit_drives_linuxcnc_and_its_watchdog_outlives_a_kill(box):
    def order(*words):
        def answers():
            return re.findall(r"^panel (.*)\n", box.sh("cat /home/cnc/answers; echo ."), re.M)

        seen = len(answers())
        box.sh(f"echo '{json.dumps(words)}' > /home/cnc/orders")
        return json.loads(box.wait_for(lambda: answers()[seen:])[0])

    require_modules()
    box.sh("systemctl stop edgeopt; systemd-run /usr/sbin/mosquitto")
    box.sh(manuals("cp .*edgeopt-bridge"))
    box.sh(LATHE)
    box.sh(manuals("enable --now edgeopt-bridge"))
    order("reset")
    order("run", "/home/cnc/part.ngc")
    hear = "mosquitto_sub -t edgeopt/router/telemetry -C 1 -W 5"
    box.wait_for(lambda: '"cutting"' in box.run(hear)[1])
    advise = f"mosquitto_pub -t edgeopt/router/recommendation -m '{json.dumps(ADVICE)}'"
    box.wait_for(lambda: box.sh(advise) or order("look")["feed"] == 150)
    box.sh(f"kill -KILL {shown(box, 'MainPID', 'edgeopt-bridge')}")
    wait_for_log(box, "Returned the overrides", "edgeopt-bridge")
    assert order("look").items() >= {"spindle": 100, "feed": 100, "running": True}.items()


def test_each_of_the_manuals_commands_for_root_has_been_run(box):
    require_modules()
    assert not UNRUN
