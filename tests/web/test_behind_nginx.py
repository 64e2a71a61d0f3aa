"""Chromium through real nginx with TLS, set up from the manual's own block."""

import http.client
import os
import re
import shutil
import socket
import ssl
import subprocess
import time
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import limits.storage.memory
import pytest
from playwright.sync_api import expect
from support.history import write
from support.running import free_port, wait_for
from support.web import add_user, log_in, served, visiting
from support.workbench import SHOP, shop_in

from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row

pytest_plugins = ["support.web"]

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
DOCS = Path(__file__).parents[2] / "docs"
GUESSER = "127.0.0.2"  # nginx and the browser are both at 127.0.0.1
# What a system's own nginx.conf gives, inside the test's folder.
AROUND = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; {temporary}
{server} }}"""


def from_the_manual():
    """Its server block, and the [web] keys beside it."""
    [page] = [
        text for path in DOCS.rglob("*.md") if "```nginx" in (text := path.read_text("utf-8"))
    ]
    [server] = re.findall(r"```nginx\n(.*?)```", page, re.DOTALL)
    blocks = re.findall(r"```toml\n(.*?)```", page[: page.index("```nginx")], re.DOTALL)
    return server, tomllib.loads(blocks[-1])["web"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(server, folder, upstream):
    port, pem, key = free_port(), folder / "box.pem", folder / "box.key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=box -addext"
    names = "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    for directive, value in {
        "listen": f"127.0.0.1:{port}",
        "proxy_pass": upstream.rstrip("/"),
        "ssl_certificate": pem,
        "ssl_certificate_key": key,
    }.items():
        server, count = re.subn(rf"\b{directive} +[^ ;]+", f"{directive} {value}", server)
        assert count == 1, directive
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(AROUND.format(temporary=temporary, server=server))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, "nginx refuses the manual's block"
            yield f"https://127.0.0.1:{port}/", pem
        finally:
            process.kill()


def guess(address, pem, number):
    """From another address, under another name each time, and claiming to be someone else."""
    trust = ssl.create_default_context(cafile=pem)
    link = http.client.HTTPSConnection(
        urlsplit(address).netloc, timeout=60, source_address=(GUESSER, 0), context=trust
    )
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with closing(link):
        claim = {"X-Forwarded-For": f"127.0.1.{number}"}
        link.request("POST", "/login", f"name=x{number}&password=wrong", form | claim)
        with link.getresponse() as response:
            return response.status


@pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")
def test_a_login_a_command_and_an_upload(browser, tmp_path, pinned, caplog, monkeypatch):
    server, web = from_the_manual()
    started_s = time.time()  # the minute of the failed logins never ends, however slow this runs
    monkeypatch.setattr(limits.storage.memory, "time", SimpleNamespace(time=lambda: started_s))
    program = b"G21 G90 T1 M6\nS3000 M3\n" + b"(%s)\n" % (b"a note " * 10) * 50_000 + b"M30\n"
    with shop_in(tmp_path, pinned, f'{SHOP}[web]\nproxy = "{web["proxy"]}"\n') as service:
        write(service.config.store, [Row(tables.machines, {"machine": "vmc", "box": None})])
        add_user(service.config, "eve", "engineer")
        with (
            served(service) as upstream,
            nginx(server, tmp_path, upstream) as (address, pem),
            visiting(browser, address, may_fail=True, ignore_https_errors=True) as page,
        ):
            assert [guess(address, pem, number) for number in range(11)] == [403] * 10 + [429]
            assert re.findall(r"A login from (\S+) failed", caplog.text) == [GUESSER] * 10

            page.goto(f"{address}machines/vmc")
            log_in(page, "eve")
            expect(page).to_have_url(f"{address}machines/vmc")
            [cookie] = page.context.cookies()
            assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")

            with page.expect_response(re.compile("/command$")) as command:
                page.get_by_role("button", name="Pause advice").click()
            assert command.value.status == 200
            assert [(told["command"], told["who"]) for told in service.told] == [("pause", "eve")]

            page.get_by_role("link", name="Programs").click()
            page.wait_for_load_state()
            with page.expect_response(re.compile(r"/workbench/programs\?")) as upload:
                file = {"name": "long.nc", "mimeType": "text/plain", "buffer": program}
                page.locator("#file").set_input_files(file)
            assert upload.value.ok and len(program) > 3e6
            assert program in [p.read_bytes() for p in tmp_path.glob("tmp/**/*") if p.is_file()]

            page.get_by_role("button", name="Log out").click()
            expect(page.get_by_label("Password")).to_be_visible()
            page.context.add_cookies([cookie])
            assert page.goto(f"{address}api/shop").status == 401
