"""The real service on a real broker: an overload with a locked database, and old given values."""

import sqlite3
from contextlib import closing

from support.running import wait_for
from support.shop import CUTTING, edgeopt


def test_an_overload_cuts_the_feed_while_the_database_is_locked(port, watcher, start):
    service = start(port, "[recipes.finish.adaptive]\noverload_above = 3")
    watcher.wait_status("online")
    watcher.ask(CUTTING, "lathe2", status="recommend")
    with closing(sqlite3.connect(service.folder / "edgeopt.db", timeout=30)) as analyst:
        analyst.execute("BEGIN IMMEDIATE")
        watcher.send("lathe2/telemetry", CUTTING | {"power_kw": 9})
        wait_for(lambda: watcher.on("lathe2/alarm"))
        protective = wait_for(lambda: [a for a in watcher.answers("lathe2") if a["alarm"]])[0]
        assert protective["apply"] and protective["f_mm_min"] == 50.004  # the machine's lowest
        assert service.sql("SELECT id FROM recommendations WHERE id = ?", protective["id"]) == []
    wait_for(lambda: service.sql("SELECT id FROM recommendations WHERE id = ?", protective["id"]))
    explained = edgeopt("explain", protective["id"], "-c", service.folder / "shop.toml")
    assert "over adaptive.overload_above = 3" in explained.stdout


def test_a_given_value_outlives_a_restart_but_not_an_edit_or_its_program(service, watcher):
    config, cutting = service.folder / "shop.toml", CUTTING | {"program": "a"}

    def restarted(telemetry):
        service.stop()
        watcher.wait_status("offline")
        service.start()
        watcher.wait_status("online")
        return watcher.ask(telemetry, status="recommend")

    def give():
        watcher.send("lathe1/context", {"tool": 1, "ap_mm": 0.3})
        watcher.ask(cutting, where=lambda answer: answer["given"]["ap_mm"]["value"] == 0.3)

    watcher.ask(cutting, status="recommend")
    give()
    answer = restarted(cutting)
    assert answer["given"]["ap_mm"]["source"] == "context" and answer["given"]["ap_mm"]["age_s"] > 0
    said = "ap_mm = 0.3 from a context message"
    assert said in edgeopt("explain", answer["id"], "-c", config).stdout
    assert said in edgeopt("optimize", "-c", config, "--machine", "lathe1", "--tool", 1).stderr

    config.write_text(config.read_text().replace("ap_mm = 0.5", "ap_mm = 0.6"))
    assert restarted(cutting)["given"]["ap_mm"] == {"value": 0.6, "source": "recipe", "age_s": None}
    give()
    assert restarted(CUTTING | {"program": "b"})["given"]["ap_mm"]["source"] == "recipe"
