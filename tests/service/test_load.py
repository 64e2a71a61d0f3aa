"""The load and fault tool in its short form. Times are the benchmark's business."""

import sqlite3
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import load
import pytest
from rig import Plant, Publisher, audit, stored_count
from support.running import MOSQUITTO, Watcher, wait_for


@pytest.fixture(scope="module")
def plant(tmp_path_factory, device):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    return Plant(tmp_path_factory.mktemp("load"), device.label)


def short(scenario, plant):
    return scenario(plant, **load.SHORT[scenario])


def test_under_load_nothing_is_lost_or_doubled(plant):
    result = short(load.throughput, plant)
    assert result["kept"] > 1000 and (result["lost"], result["doubled"]) == (0, 0)


def test_through_kills_and_broker_restarts_each_message_is_stored_once(plant):
    result = short(load.crashes, plant)
    assert result["kept"] > 1000
    assert (result["lost"], result["doubled"], result["integrity"]) == (0, 0, "ok")


def test_the_audit_sees_a_message_that_is_lost_or_doubled():
    def sql(query):
        return [(4,)] if "max(id)" in query else [(0,), (1,), (1,), (3,)]

    assert audit(Mock(sql=sql), [0, 1, 2]) == {"kept": 3, "lost": 1, "doubled": 1}


def test_a_wait_ends_with_the_first_later_answer_that_rests_on_the_change():
    answers = [(9.0, "a", "new"), (10.1, "a", "old"), (10.2, "b", "new"), (10.5, "a", "new")]
    heard = [(at_s, {"machine": name, "id": id_}) for at_s, name, id_ in answers]
    waits_ms = load.answer_waits_ms([("a", 2, 10.0), ("b", 1, 10.0)], heard, {"old": 1, "new": 2})
    assert waits_ms == [500, 1e3 * load.UNANSWERED_S]


def test_each_machines_changed_cut_gets_advice_that_rests_on_it(plant):
    advised = """SELECT DISTINCT machine, inputs ->> '$.given.ap_mm' FROM recommendations
        WHERE status = 'recommend'"""
    with (
        plant.broker() as broker,
        plant.service(broker, 20) as service,
        closing(Publisher(broker.port, 20)) as publisher,
    ):

        def is_advised(cuts):
            publisher.send(cuts)
            return {(f"m{number}", ap_mm) for number, ap_mm in cuts} <= set(service.sql(advised))

        rounds = [[(n, (first + n) / 100) for n in range(20)] for first in (100, 180, 140)]
        for cuts in rounds:
            wait_for(partial(is_advised, cuts))
        assert set(service.sql(advised)) == {(f"m{n}", mm) for cuts in rounds for n, mm in cuts}


def test_a_burst_joins_a_long_history_and_every_old_row_stays(plant):
    sizes = load.SHORT[load.large]
    short(load.large, plant)
    with closing(sqlite3.connect(plant.folder / "full.db")) as history:
        numbers = [n for (n,) in history.execute("SELECT payload ->> 'number' FROM telemetry")]
    assert numbers[: sizes["rows"]] == [None] * sizes["rows"]
    assert sorted(numbers[sizes["rows"] :]) == list(range(sizes["burst"]))


def test_a_flooding_machine_starves_no_other(plant):
    with plant.broker() as broker, plant.service(broker, 2, "max_rate_per_s = 10") as service:
        flood, watcher = Publisher(broker.port, 1), Watcher(broker.port, topic="edgeopt/m1/#")
        for _ in range(20):
            flood.send([(0, 1.5)] * 2000 + [(1, 1.5)])
            flood.drain()
        wait_for(lambda: any(answer["status"] == "recommend" for answer in watcher.answers("m1")))
        watcher.close()
        flood.close()
        quiet = "SELECT count(*) FROM telemetry WHERE machine = 'm1'"
        wait_for(lambda: service.sql(quiet) == [(20,)])
        assert stored_count(service) < 2000 and "max_rate_per_s" in service.log()
