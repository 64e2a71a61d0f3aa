"""Whether ten open pages slow the answers to 500 machines: `python benchmarks/pages.py`.

The machines are the mills of lookahead_load.py, which follow a program. One service runs
throughout, and the pages are opened and closed in short turns. They are played without a browser,
whose drawing belongs on the tablets: each asks what its script asks, as often.

With `--routes`, it times each route that a viewer can ask for, with few machines and many.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import random
import re
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

from load import UNANSWERED_S, answer_waits_ms
from lookahead_load import feeds_answered, passes, running
from rig import cpu_s

from edgeopt.web import users

FLEET_PAGES, MACHINE_PAGES = 2, 8
MOST_SLOWER = 1.1
_OVERLOADED_MS, _SETTLING_S = 1000, 6
_FLEET_S, _MACHINE_S, _WINDOW_S, _TRENDS_S = 2, 1, 3, 5  # as in static/fleet.js and its siblings
_FEW_MACHINES = 5
ROUTES = (
    *("/", "/healthz", "/metrics", "/api/machines", "/machines/{name}"),
    *(f"/api/machines/{{name}}{end}" for end in ("", "/window", "/trends?span=10min")),
    *(f"/api/recommendations/{{id}}{end}" for end in ("", "/window")),
    *(f"/recommendations/{{id}}{end}" for end in ("", "/window.svg", "/trends.svg")),
)


def play_pages(port: int, token: str, are_open, counts) -> None:
    """Each machine page has another machine, whose cut keeps changing, so they share nothing."""
    os.nice(10)
    asks = [(page, "/api/machines", _FLEET_S) for page in range(FLEET_PAGES)]
    for page in range(FLEET_PAGES, FLEET_PAGES + MACHINE_PAGES):
        paces = ("", _MACHINE_S), ("/window", _WINDOW_S), ("/trends?span=10min", _TRENDS_S)
        asks += [(page, f"/api/machines/m{page}{ending}", pace_s) for ending, pace_s in paces]
    links = defaultdict(lambda: http.client.HTTPConnection("127.0.0.1", port, timeout=30))
    due_s, open_s = [random.uniform(0, pace_s) for *_, pace_s in asks], 0.0
    while True:
        are_open.wait()
        started_s, turn = time.monotonic(), due_s.index(min(due_s))
        time.sleep(max(due_s[turn] - open_s, 0))
        if are_open.is_set():
            page, address, pace_s = asks[turn]
            links[page].request("GET", address, headers={"Authorization": f"Bearer {token}"})
            response = links[page].getresponse()
            body = response.read()
            has_no_cut = response.status == 404 and address.endswith("/window")  # as on a hold
            counts[has_failed := response.status != 200 and not has_no_cut] += 1
            if has_failed:
                print(address, response.status, body[:200], flush=True)
            due_s[turn] += pace_s
        open_s += time.monotonic() - started_s


@contextmanager
def serving(folder: Path, machines: int, hz: float, interval_s: float, pass_mm: float):
    """A service with its floor of mills, its page's port and a viewer's token."""
    more = f'[web]\nlisten = "127.0.0.1:0"\n[optimizer]\ninterval_s = {interval_s}\n'
    with running(folder, "program", machines, hz, more, passes(pass_mm)) as (service, floor):
        with users.changing(service.folder / "users.json", service.folder / "load.toml") as known:
            known["tablet"] = users.new_account("viewer", None)
            token = users.new_token(known["tablet"])
        port = int(re.search(r"Serving http://127.0.0.1:(\d+)", service.log())[1])
        floor.run(_SETTLING_S)
        yield service, floor, port, token


def time_routes(folder: Path, fleet: tuple) -> dict[str, list[float]]:
    """In ms. Each turn asks about another machine, and the first also loads the route's code."""
    times_ms = defaultdict(list)
    with serving(folder, *fleet) as (service, floor, port, token):
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        for name in (f"m{turn}" for turn in range(_FEW_MACHINES)):
            floor.run(_FLEET_S + 1)  # what the pages share has gone stale
            advice = f"machine = '{name}' AND status = 'recommend'"
            [(id_,)] = service.sql(f"SELECT max(id) FROM recommendations WHERE {advice}")
            for route in ROUTES:
                began_s, address = time.perf_counter(), route.format(name=name, id=id_)
                link.request("GET", address, headers={"Authorization": f"Bearer {token}"})
                body = (response := link.getresponse()).read()
                times_ms[route].append(1e3 * (time.perf_counter() - began_s))
                assert response.status == 200, (address, response.status, body[:200])
        link.close()
    return times_ms


def print_routes(machines: int, *pace: float) -> None:
    columns = []
    for count in (_FEW_MACHINES, machines):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(time_routes(Path(folder), (count, *pace)))
    print(f"In ms, at first and then as a median, for {_FEW_MACHINES} and {machines} machines")
    for route in ROUTES:
        cells = (f"{it[route][0]:9.0f}{statistics.median(it[route][1:]):7.0f}" for it in columns)
        print(f"{route:40}{''.join(cells)}")


def measure(folder: Path, fleet: tuple, turns: int, seconds: float) -> dict:
    are_open, counts = multiprocessing.Event(), multiprocessing.Array("i", 2)
    with serving(folder, *fleet) as (service, floor, port, token):
        pages = multiprocessing.Process(target=play_pages, args=(port, token, are_open, counts))
        pages.daemon = True
        pages.start()
        are_open.set()
        floor.run(_SETTLING_S)  # each page loads its machine's model
        changes, used_s, floor.heard = ([], []), [0.0, 0.0], []
        for turn in range(2 * turns):
            is_open = turn % 4 in (1, 2)  # this order cancels a drift
            are_open.set() if is_open else are_open.clear()
            floor.run(0.1)
            floor.changes, before_s = [], cpu_s(service)
            floor.run(seconds)
            changes[is_open].extend(floor.changes)
            used_s[is_open] += cpu_s(service) - before_s
        floor.run(1)
        pages.kill()
        feeds = feeds_answered(service)
    closed, opened = (
        _summary(answer_waits_ms(each, floor.heard, feeds))
        | {"service_cpu_percent": round(100 * cpu / turns / seconds, 1)}
        for each, cpu in zip(changes, used_s, strict=True)
    )
    ratios = {key: round(opened[key] / closed[key], 3) for key in closed if key.endswith("_ms")}
    requests = {"requests": sum(counts), "failed": counts[1]}
    said = Counter(each["reason"] or each["engagement"]["source"] for _, each in floor.heard)
    return {"no page": closed, "ten pages": opened | requests, "ratio": ratios, "said": said}


def _summary(waits_ms: list[float]) -> dict:
    return {
        "changes": len(waits_ms),
        "median_ms": round(statistics.median(waits_ms), 2),
        "unanswered": waits_ms.count(1e3 * UNANSWERED_S),
        "p95_ms": round(waits_ms[len(waits_ms) * 95 // 100], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=500)
    parser.add_argument("--hz", type=float, default=1, help="of each machine's telemetry")
    parser.add_argument("--interval", type=float, default=2, help="[optimizer] interval_s")
    parser.add_argument("--pass-mm", type=float, default=200, help="the length of each cut")
    parser.add_argument("--turns", type=int, default=40, help="with pages, and as many without")
    parser.add_argument("--seconds", type=float, default=1, help="of a turn")
    parser.add_argument("--routes", action="store_true", help="time each route instead")
    options = parser.parse_args()
    fleet = options.machines, options.hz, options.interval, options.pass_mm
    if options.routes:
        print_routes(*fleet)
        return
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), fleet, options.turns, options.seconds)
    for label, figures in result.items():
        print(f"{label}: {json.dumps(figures)}")
    if result["no page"]["p95_ms"] > _OVERLOADED_MS:
        print("The service fell behind even with no page. Free the cores, or lower --hz.")
    print("The target is", "met" if result["ratio"]["median_ms"] <= MOST_SLOWER else "MISSED")
    if result["ten pages"]["failed"]:
        raise SystemExit("Some pages were not served.")


if __name__ == "__main__":
    main()
