"""Users, logins, tokens and the limits on writes."""

import errno
import http.client
import json
import stat
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from itsdangerous import TimestampSigner, URLSafeTimedSerializer
from support.command import app
from support.web import PASSWORD, add_user, client_of, served, stand_in
from typer.testing import CliRunner
from werkzeug.security import generate_password_hash

from edgeopt.errors import InputError

pytest_plugins = ["support.history"]

COMMAND, PAUSE = "/api/machines/mill1/command", {"command": "pause"}


@pytest.fixture
def service(shift, tmp_path):
    return stand_in(shift.config, tmp_path)


@pytest.fixture
def client(service):
    with client_of(service) as opened:
        yield opened


@pytest.fixture
def users(service):
    def run(*words, typed=PASSWORD):
        words = "users", *words, "-c", str(service.config.path)
        return CliRunner().invoke(app, words, f"{typed}\n", catch_exceptions=False).stdout

    return run


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def log_in(client, name, password=PASSWORD, address="/login", **options):
    return client.post(address, data={"name": name, "password": password}, **options)


def test_with_no_user_the_page_is_open_and_says_how_to_add_one(client, service):
    assert client.get("/api/machines").status_code == 200
    for refused in (client.post(COMMAND, json=PAUSE), log_in(client, "ana")):
        assert refused.status_code == 403 and "edgeopt users add" in refused.text
    assert service.told == []


def test_the_commands_take_effect_with_no_restart(client, service, users, tmp_path):
    assert "asks everyone to log in" in users("add", "Jörg", "--role", "operator")
    assert client.get("/machines/mill1?span=1h").location == "/login?next=/machines/mill1?span%3D1h"
    assert log_in(client, " jörg").status_code == 303
    assert client.post(COMMAND, json=PAUSE).json["outcome"] == "Advice is paused."
    old, new = (users("token", "Jörg").strip() for _ in range(2))
    assert client.post(COMMAND, json=PAUSE, headers=bearer(old)).status_code == 401
    assert client.post(COMMAND, json=PAUSE, headers=bearer(new)).status_code == 200
    assert [(row["who"], row["via"]) for row in service.told] == [("Jörg", "page"), ("Jörg", "api")]

    file = tmp_path / "users.json"
    assert not file.stat().st_mode & stat.S_IRWXO and "scrypt:" in file.read_text()
    assert PASSWORD not in file.read_text() and new not in file.read_text()
    assert json.loads(users("list", "--json")) == [
        {"name": "Jörg", "role": "operator", "has_password": True, "has_token": True}
    ]
    users("token", "Jörg", "--revoke")
    assert client.get("/api/machines", headers=bearer(new)).status_code == 401
    assert client.get("/api/machines").status_code == 200
    users("add", "Jörg", "--replace", "--no-password")
    assert client.get("/api/machines").status_code == 401
    assert log_in(client, "Jörg", "").status_code == 403
    assert "open to all" in users("remove", "Jörg") and client.get("/").status_code == 200


@pytest.mark.parametrize(
    ("words", "typed", "said"),
    [
        (["add", "ANA"], PASSWORD, "--replace"),
        (["add", "ben"], "short", "8 to 256"),
        (["add", "b\nen"], PASSWORD, "printable"),
        (["password", "ana"], "short", "8 to 256"),
        (["password", "anna"], PASSWORD, 'Did you mean "ana"'),
        (["remove", "anna"], "", 'Did you mean "ana"'),
    ],
)
def test_a_mistake_changes_no_user(service, users, tmp_path, words, typed, said):
    add_user(service.config, "ana", "viewer")
    before = (tmp_path / "users.json").read_bytes()
    with pytest.raises(InputError, match=said):
        users(*words, typed=typed)
    assert (tmp_path / "users.json").read_bytes() == before


def test_every_route_but_these_needs_a_user(client, service):
    add_user(service.config, "ana", "engineer")
    are_open = set()
    for rule in client.application.url_map.iter_rules():
        address = rule.build(dict.fromkeys(rule.arguments, "mill1"))[1]
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            response = client.open(address, method=method)
            if response.status_code != 401 and "/login?next=" not in (response.location or ""):
                are_open.add(rule.rule)
    assert are_open == {"/healthz", "/metrics", "/login", "/logout", "/static/<path:filename>"}


@pytest.mark.parametrize(
    ("role", "status"), [("viewer", 403), ("operator", 200), ("engineer", 200)]
)
def test_a_command_needs_an_operator(client, service, role, status):
    headers = bearer(add_user(service.config, "ana", role))
    assert client.get("/api/machines/mill1", headers=headers).status_code == 200
    assert client.post(COMMAND, json=PAUSE, headers=headers).status_code == status
    assert client.get("/api/machines/mill1", headers=headers).json["is_paused"] == (status == 200)


def test_a_damaged_file_shuts_the_page(client, tmp_path):
    (tmp_path / "users.json").write_text('{"ana": ')
    assert client.get("/").status_code == client.post(COMMAND, json=PAUSE).status_code == 503
    assert "damaged" in client.get("/api/machines").json["error"]
    assert client.get("/healthz").status_code == 200


def test_a_login_ends_with_time_or_a_logout_and_needs_the_right_key(client, service, monkeypatch):
    add_user(service.config, "ana", "engineer")
    for cookie in (URLSafeTimedSerializer("").dumps("ana"), "ana", ".", "é.x.y"):
        client.set_cookie("edgeopt_login", cookie)
        assert client.get("/api/machines").status_code == 401
    assert "HttpOnly" in log_in(client, "ana").headers["Set-Cookie"]
    with monkeypatch.context() as later:
        now_s = TimestampSigner("").get_timestamp()
        later.setattr(TimestampSigner, "get_timestamp", lambda _: now_s + 15 * 86400)
        assert client.get("/api/machines").status_code == 401
    assert client.get("/api/machines").status_code == 200
    client.post("/logout")
    assert client.get("/api/machines").status_code == 401


def status_with(client, cookie):
    client.set_cookie("edgeopt_login", cookie)
    return client.post(COMMAND, json=PAUSE).status_code


def new_login(client, name):
    """As from another browser."""
    client.delete_cookie("edgeopt_login")
    assert log_in(client, name).status_code == 303
    return client.get_cookie("edgeopt_login").value


def test_a_logout_ends_that_one_login_on_the_box_for_good(client, service):
    for name in ("ana", "ben"):
        add_user(service.config, name, "operator")
    kept, ended = new_login(client, "ana"), new_login(client, "ana")
    client.post("/logout")
    displaced = new_login(client, "ana")
    log_in(client, "ben")  # in the same browser
    with client_of(service) as restarted:
        for box in (client, restarted):
            assert [status_with(box, each) for each in (kept, ended, displaced)] == [200, 401, 401]


def test_logins_work_on_a_disk_that_takes_no_writes(client, service, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    add_user(service.config, "ana", "operator")
    stored = new_login(client, "ana")
    for writing in ("touch", "unlink"):
        monkeypatch.setattr(Path, writing, refuse)
    assert "after a restart" in client.post("/logout").text and status_with(client, stored) == 401
    assert status_with(client, unstored := new_login(client, "ana")) == 200
    assert client.post("/logout").status_code == 303 and status_with(client, unstored) == 401


def test_with_postgresql_the_logins_lie_in_the_state_directory(shift, tmp_path, monkeypatch):
    service = stand_in(shift.config, tmp_path, store={"url": "postgresql:///unused"})
    (state := tmp_path / "state").mkdir()
    monkeypatch.setenv("STATE_DIRECTORY", str(state))
    add_user(service.config, "ana", "viewer")
    with client_of(service) as client:
        new_login(client, "ana")
    assert len(list(state.glob("*-logins/*"))) == 1


def assert_is_shut(client):
    assert client.get("/").status_code == client.get("/login").status_code == 503
    assert "edgeopt users add" in client.get("/api/machines").json["error"]
    assert client.get("/healthz").status_code == 200


def test_a_lost_file_keeps_the_page_shut_until_there_are_users_again(service, users, tmp_path):
    file, account = tmp_path / "users.json", {"role": "viewer", "cookie_key": "5e" * 32}
    hashes = {"password_hash": generate_password_hash(PASSWORD, "scrypt"), "token_hash": None}
    file.write_text(json.dumps({"ana": account | hashes}))  # written out, so that it stays readable
    with client_of(service) as client:
        copy = file.rename(tmp_path / "copy")  # before anybody has asked for a page
        assert_is_shut(client)
    with client_of(service) as restarted:
        assert_is_shut(restarted)
        with pytest.raises(InputError, match="is missing"):
            users("list")
        copy.rename(file)
        assert log_in(restarted, "ana").status_code == 303 and restarted.get("/").status_code == 200
        file.unlink()
        users("add", "ben")
        assert log_in(restarted, "ben").status_code == 303


def test_a_file_that_is_lost_before_the_service_saw_it_is_missed_too(service, users, tmp_path):
    users("add", "ana")
    (tmp_path / "users.json").unlink()
    with client_of(service) as client:
        assert_is_shut(client)


def test_a_new_password_keeps_the_role(client, service, users):
    token, old = add_user(service.config, "ana", "operator"), new_login(client, "ana")
    users("password", "ANA", typed="chips and oil")
    assert status_with(client, old) == 401 and log_in(client, "ana").status_code == 403
    assert log_in(client, "ana", "chips and oil").status_code == 303
    for headers in ({}, bearer(token)):
        assert client.post(COMMAND, json=PAUSE, headers=headers).status_code == 200


def test_a_replaced_user_keeps_the_role_unless_one_is_given(service, users):
    add_user(service.config, "ana", "operator")
    for words, role in [((), "operator"), (("--role", "viewer"), "viewer")]:
        users("add", "ana", "--replace", *words)
        assert [each["role"] for each in json.loads(users("list", "--json"))] == [role]


def test_a_login_leads_only_to_our_own_pages(client, service):
    add_user(service.config, "ana", "viewer")
    for wanted, place in {"/machines/a": "/machines/a", "//b.invalid": "/", "/\\b": "/"}.items():
        assert log_in(client, "ana", query_string={"next": wanted}).location == place


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost"}, 200),
        ({"Origin": "https://box.invalid", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:8081"}, 403),
        ({"Origin": "http://localhost.invalid"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_another_origin_cannot_write_or_log_in(client, service, headers, status):
    token = add_user(service.config, "ana", "operator")
    assert client.post(COMMAND, json=PAUSE, headers=headers | bearer(token)).status_code == status
    if status == 403:
        assert log_in(client, "ana", headers=headers).status_code == 403 and not service.told


@pytest.mark.parametrize(
    ("address", "body", "status", "said"),
    [
        (COMMAND, '{"command": "chater"}', 400, 'Command is "chater", but must be'),
        (COMMAND, '{"command": "measure", "ra_um": NaN}', 400, "JSON object"),
        (COMMAND, '{"command": "undo_chatter", "tool": "1"}', 400, "no chatter has been"),
        (COMMAND, "[" * 4000, 400, "JSON object"),
        (COMMAND, b"\xff", 400, "JSON object"),
        (COMMAND, " " * 4097, 413, "4,096 bytes"),
        ("/api/machines/mill9/command", "{}", 404, "mill9"),
    ],
    ids=range(7),
)
def test_a_bad_command_is_explained(client, service, address, body, status, said):
    headers = bearer(add_user(service.config, "ana", "operator"))
    response = client.post(address, data=body, headers=headers)
    assert response.status_code == status and said in response.json["error"]


def test_a_command_is_never_in_anothers_name(client, service):
    headers = bearer(add_user(service.config, "ana", "operator"))
    assert client.post(COMMAND, json=PAUSE | {"who": "ben"}, headers=headers).json["who"] == "ana"


def test_writes_and_failed_logins_are_limited_in_rate(client, service, monkeypatch):
    now_s = round(time.time())
    monkeypatch.setattr(time, "time", lambda: now_s)
    ana, ben = (bearer(add_user(service.config, name, "operator")) for name in ("ana", "ben"))
    assert [client.post(COMMAND, headers=ana).status_code for _ in range(61)] == [400] * 60 + [429]
    assert client.post(COMMAND, json=PAUSE, headers=ben).status_code == 200
    assert [log_in(client, "ana", "guess").status_code for _ in range(10)] == [403] * 10
    assert (refused := log_in(client, "ana")).status_code == 429 and "60 s" in refused.text
    assert log_in(client, "ana", environ_base={"REMOTE_ADDR": "127.0.0.2"}).status_code == 303
    now_s += 61
    assert client.post(COMMAND, json=PAUSE, headers=ana).status_code == 200
    assert log_in(client, "ana").status_code == 303


def post(address, path, body, headers):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as link:
        link.request("POST", path, body, headers)
        with link.getresponse() as response:
            return response.status, response.getheader("Set-Cookie"), response.read()


def test_only_an_engineers_large_body_is_taken_in(service):
    operator, engineer = (add_user(service.config, role, role) for role in ("operator", "engineer"))
    with served(service) as address:
        for headers in ({}, bearer(operator)):  # refused on its header, with none of it sent
            assert post(address, COMMAND, None, headers | {"Content-Length": "600000"})[0] == 413
        assert b"4,096 bytes" in post(address, COMMAND, bytes(600_000), bearer(engineer))[2]


@pytest.mark.parametrize(("proxy", "status"), [("127.0.0.1", 303), ("127.0.0.2", 403)])
def test_only_the_named_proxy_is_believed(shift, tmp_path, proxy, status):
    service = stand_in(shift.config, tmp_path, web={"proxy": proxy})
    add_user(service.config, "ana", "viewer")
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "box.invalid:8443"}
    headers |= {"Origin": "https://box.invalid:8443"}
    headers |= {"Content-Type": "application/x-www-form-urlencoded"}
    with served(service) as address:
        got, cookie, _ = post(address, "/login", f"name=ana&password={PASSWORD}", headers)
    assert got == status and (status == 403 or "; Secure" in cookie)
