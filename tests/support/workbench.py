"""A shop with an engineer, behind the pages for programs and tools. PYTEST_DONT_REWRITE"""

import struct
import tempfile
import time
import tomllib
from contextlib import contextmanager

import pytest
from support.web import StandIn, add_user, client_of

from edgeopt.service.config.loader import load_config
from edgeopt.web.workbench import worker

API = "/api/workbench"
SHOP = """# Our shop.
[tools.em10]  # the workhorse
type = "flat"
diameter_mm = 10   # measured
teeth = 2  # assumed: a low guess
flute_length_mm = 22
stickout_mm = 30
limits.deflection_mm.max = 0.2

[tools.spare]
type = "ball"
# reground twice
diameter_in = 0.25

# The mill by the door.
[machines.vmc]
n_rpm = [100, 12000]
f_mm_min = [10, 8000]
acceleration_mm_s2 = 2000
material = "6061"
programs = "programs"
tools = { "1" = "em10" }  # as loaded

[machines.bare]
n_rpm = [100, 6000]
f_mm_min = [10, 3000]
"""


def block_as_stl():
    """Its top and its bottom, from (0, 0, -30) to (100, 60, 0)."""
    halves = [(0, 0), (100, 0), (100, 60)], [(0, 0), (100, 60), (0, 60)]
    faces = [[n for x, y in half for n in (x, y, z)] for z in (0, -30) for half in halves]
    return struct.pack("<80xI", 4) + b"".join(struct.pack("<12x9f2x", *face) for face in faces)


def choose(page, program, job=None):
    files = [("a.nc", program), ("a.nc.toml", job)][: 1 + bool(job)]
    chosen = [{"name": n, "mimeType": "text/plain", "buffer": text.encode()} for n, text in files]
    page.locator("#file").set_input_files(chosen)


class Reloading(StandIn):
    def reload(self):
        super().reload()
        self.config = load_config(self.config.path)


class Bench:
    """An engineer's requests. Each returns its JSON, once it has the expected status."""

    def __init__(self, service, client):
        self.service, self.client, self.path = service, client, service.config.path
        self.folder, self.uploads = self.path.with_name("programs"), self.path.with_name("tmp")
        self.token = add_user(service.config, "eve", "engineer")

    def raw(self, method, route, token=None, **options):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        address = route if route.startswith("/") else f"{API}/{route}"
        return self.client.open(address, method=method, headers=headers, buffered=True, **options)

    def ask(self, method, route, status=200, **options):
        response = self.raw(method, route, **options)
        assert response.status_code == status, response.text
        return response.json["error"] if status >= 400 else response.json

    def wait(self, status, until=("done", "failed")):
        deadline_s = time.monotonic() + 120
        while status["state"] not in until:
            assert time.monotonic() < deadline_s
            time.sleep(0.02)
            status = self.ask("GET", f"uploads/{status['id']}")
        return status

    def result(self, status):
        status = self.wait(status)
        assert status["state"] == "done", status
        return self.ask("GET", f"uploads/{status['id']}/result")

    def upload(self, text, name="part.nc"):
        return self.ask("POST", "programs", data=text, query_string={"name": name})["id"]

    def change(self, method, route, status=200, **keys):
        version = self.ask("GET", "tools")["version"]
        return self.ask(method, route, status, json={"version": version} | keys)

    @property
    def document(self):
        return tomllib.loads(self.path.read_text("utf-8-sig"))


@contextmanager
def shop_in(folder, pinned, text=SHOP):
    for name in ("programs", "tmp"):
        (folder / name).mkdir()
    (folder / "shop.toml").write_text(f"{text}\n[optimizer]\n{pinned}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(folder / "tmp"))
        patch.setattr(worker, "NICENESS", 0)  # or the other tests would starve it
        yield Reloading(load_config(folder / "shop.toml"))


@contextmanager
def bench_in(folder, pinned, text=SHOP):
    with shop_in(folder, pinned, text) as service, client_of(service) as client:
        yield Bench(service, client)


@pytest.fixture
def bench(tmp_path, pinned):
    with bench_in(tmp_path, pinned) as opened:
        yield opened
