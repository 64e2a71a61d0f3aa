"""Whether ten open pages slow the answers to 500 machines: `python benchmarks/pages.py`.

One service runs throughout, and the pages are opened and closed in turns. They are played without
a browser, whose drawing belongs on the tablets: each asks what its script asks, as often.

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
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

from load import answer_waits_ms, subscribe
from rig import Plant, Publisher, cpu_s

from edgeopt.web import users

FLEET_PAGES, MACHINE_PAGES = 2, 8
CHANGES_PER_S, MOST_SLOWER = 30, 1.1
_OVERLOADED_MS = 1000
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
            response.read()
            counts[response.status != 200] += 1
            due_s[turn] += pace_s
        open_s += time.monotonic() - started_s


class Cuts:
    """Every machine reports steadily, and one after another gets a new depth of cut."""

    def __init__(self, publisher: Publisher, machines: int, hz: float) -> None:
        self._publisher, self._per_s, self._draw = publisher, machines * hz, random.Random(0)
        self._depths_mm, self._sent, self._changed = [1.5] * machines, 0, 0

    def run(self, seconds: float) -> list[tuple[str, float, float]]:
        depths_mm, changes, first, started_s = self._depths_mm, [], self._sent, time.monotonic()
        while (elapsed_s := time.monotonic() - started_s) < seconds:
            until = first + int(self._per_s * elapsed_s)
            due, self._sent = [n % len(depths_mm) for n in range(self._sent, until)], until
            if elapsed_s >= len(changes) / CHANGES_PER_S:
                due.append(machine := self._changed % min(len(depths_mm), 100))
                self._changed += 1
                depths_mm[machine] = round(
                    1 + (depths_mm[machine] + self._draw.uniform(0.1, 0.9)) % 1, 4
                )
                changes.append((f"m{machine}", depths_mm[machine], time.monotonic()))
            self._publisher.send((machine, depths_mm[machine]) for machine in due)
            time.sleep(0.005)
        return changes


@contextmanager
def serving(folder: Path, machines: int):
    """A service with its broker, its machines' publisher, its page's port and a viewer's token."""
    plant = Plant(folder)
    with (
        plant.broker() as broker,
        plant.service(broker, machines, more='[web]\nlisten = "127.0.0.1:0"\n') as service,
        closing(Publisher(broker.port, machines)) as publisher,
    ):
        with users.changing(service.folder / "users.json", service.folder / "load.toml") as known:
            known["tablet"] = users.new_account("viewer", None)
            token = users.new_token(known["tablet"])
        port = int(re.search(r"Serving http://127.0.0.1:(\d+)", service.log())[1])
        yield service, broker, publisher, port, token


def time_routes(folder: Path, machines: int) -> dict[str, list[float]]:
    """In ms. Each turn asks about another machine, and the first also loads the route's code."""
    times_ms = defaultdict(list)
    with serving(folder, machines) as (service, _, publisher, port, token):
        cuts = Cuts(publisher, machines, hz=1)
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        for name in (f"m{turn}" for turn in range(_FEW_MACHINES)):
            cuts.run(_FLEET_S + 1)  # what the pages share has gone stale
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


def print_routes(machines: int) -> None:
    columns = []
    for count in (_FEW_MACHINES, machines):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(time_routes(Path(folder), count))
    print(f"In ms, at first and then as a median, for {_FEW_MACHINES} and {machines} machines")
    for route in ROUTES:
        cells = (f"{it[route][0]:9.0f}{statistics.median(it[route][1:]):7.0f}" for it in columns)
        print(f"{route:40}{''.join(cells)}")


def measure(folder: Path, machines: int, hz: float, turns: int, seconds: float) -> dict:
    are_open, counts, heard = multiprocessing.Event(), multiprocessing.Array("i", 2), []
    with serving(folder, machines) as (service, broker, publisher, port, token):
        pages = multiprocessing.Process(target=play_pages, args=(port, token, are_open, counts))
        pages.daemon = True
        pages.start()
        client = subscribe(
            broker.port,
            "edgeopt/+/recommendation",
            lambda _, __, message: heard.append((time.monotonic(), message.payload)),
            qos=0,
        )
        cuts, changes, used_s = Cuts(publisher, machines, hz), ([], []), [0.0, 0.0]
        cuts.run(2)
        are_open.set()
        cuts.run(6)  # each page loads its machine's model
        for turn in range(2 * turns):
            is_open = turn % 4 in (1, 2)  # this order cancels a drift
            are_open.set() if is_open else are_open.clear()
            cuts.run(0.3)
            before_s = cpu_s(service)
            changes[is_open].extend(cuts.run(seconds))
            used_s[is_open] += cpu_s(service) - before_s
        cuts.run(1)
        pages.kill()
        client.disconnect()
        client.loop_stop()
        depths = dict(service.sql("SELECT id, inputs ->> '$.given.ap_mm' FROM recommendations"))
    answers = [(at_s, json.loads(payload)) for at_s, payload in heard]
    closed, opened = (
        _summary(answer_waits_ms(each, answers, depths))
        | {"service_cpu_percent": round(100 * cpu / turns / seconds, 1)}
        for each, cpu in zip(changes, used_s, strict=True)
    )
    ratios = {key: round(opened[key] / closed[key], 3) for key in closed if key.endswith("_ms")}
    requests = {"requests": sum(counts), "failed": counts[1]}
    return {"no page": closed, "ten pages": opened | requests, "ratio": ratios}


def _summary(waits_ms: list[float]) -> dict:
    return {
        "changes": len(waits_ms),
        "median_ms": round(statistics.median(waits_ms), 2),
        "mean_ms": round(statistics.mean(waits_ms), 2),
        "p95_ms": round(waits_ms[len(waits_ms) * 95 // 100], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=500)
    parser.add_argument("--hz", type=float, default=10, help="of each machine's telemetry")
    parser.add_argument("--turns", type=int, default=8, help="with pages, and as many without")
    parser.add_argument("--seconds", type=float, default=4, help="of a turn")
    parser.add_argument("--routes", action="store_true", help="time each route instead")
    options = parser.parse_args()
    if options.routes:
        print_routes(options.machines)
        return
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), options.machines, options.hz, options.turns, options.seconds)
    for label, figures in result.items():
        print(f"{label}: {json.dumps(figures)}")
    if result["no page"]["p95_ms"] > _OVERLOADED_MS:
        raise SystemExit(
            "The service fell behind even with no page. Free the cores, or lower --hz."
        )
    if result["ten pages"]["failed"] or result["ratio"]["median_ms"] > MOST_SLOWER:
        raise SystemExit("The pages slowed the answers by more than a tenth, or were not served.")


if __name__ == "__main__":
    main()
