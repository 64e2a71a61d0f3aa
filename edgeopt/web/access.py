"""Who may ask for what. Every request passes `Access.admit` before its view runs."""

import hmac
import logging
import re
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug import Request, Response
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from edgeopt.errors import InputError
from edgeopt.web.logins import LASTS_S
from edgeopt.web.quota import Quota
from edgeopt.web.users import (
    Accounts,
    Role,
    User,
    UserFile,
    hash_of_token,
    is_password_of,
    name_in,
)

log = logging.getLogger(__name__)

MOST_UPLOAD_BYTES = 64_000_000
NO_USERS = (
    "The page is read-only until it has a user. On the box, add one with: "
    "edgeopt users add NAME --role engineer -c CONFIGURATION"
)

_COOKIE = "edgeopt_login"
_SHOWN_USER = "Edgeopt-User"  # a header, in which a page's scripts give the name that it shows
_NOT_FOR_GOOD = (
    "You are logged out, but the box cannot write to its disk, so this login would hold again "
    "after a restart. Log out again later, or end it with `edgeopt users password`."
)
_SMALL_BYTES = 4096
_MOST_LOGINS_AT_ONCE = 2  # a hash takes a core and 32 MB
_READS = ("GET", "HEAD", "OPTIONS")

View = TypeVar("View", bound=Callable[..., Any])


class _Need(NamedTuple):
    role: Role | None
    most_bytes: int = _SMALL_BYTES


class _Login(NamedTuple):
    name: str
    id: str


def needs(role: Role | None, most_bytes: int = _SMALL_BYTES) -> Callable[[View], View]:
    """None is for anybody. Without this, a read needs a viewer and a write an engineer."""

    def mark(view: View) -> View:
        vars(view)["need"] = _Need(role, most_bytes)
        return view

    return mark


def is_api() -> bool:
    return request.path.startswith("/api/")


class Access:
    def __init__(self, users: UserFile | None) -> None:
        self._users, self._writes = users, Quota(60, "writes")
        self._by_address, self._by_name = Quota(10, "failed logins"), Quota(20, "failed logins")
        self._hashing = threading.Semaphore(_MOST_LOGINS_AT_ONCE)
        self.routes = Blueprint("access", __name__)
        self.routes.add_url_rule("/login", view_func=self.login, methods=["GET", "POST"])
        self.routes.add_url_rule("/logout", view_func=self.logout, methods=["POST"])
        self.routes.before_app_request(self.admit)
        try:
            if users:
                users.accounts()  # so that they are known to exist, even if nobody ever visits
        except InputError as error:
            log.warning("%s", error)

    def admit(self) -> Response | None:
        g.user, is_write = None, request.method not in _READS
        if request.routing_exception:
            return None
        unmarked = _Need("engineer" if is_write else "viewer")
        view = current_app.view_functions[request.endpoint or ""]
        need = _Need(None) if request.endpoint == "static" else getattr(view, "need", unmarked)
        if is_write:
            _refuse_other_origins()
        if need.role and (elsewhere := self._require(need.role)):
            return elsewhere
        if is_write and g.user:
            self._writes.take(g.user.name)
        if (request.content_length or 0) > need.most_bytes:
            abort(413, f"This request may have at most {need.most_bytes:,} bytes.")
        request.max_content_length = need.most_bytes
        return None

    def may_upload(self, headers: Mapping[str, str]) -> bool:
        """The server asks this before it takes a large body in."""
        asked = Request({f"HTTP_{name}": value for name, value in headers.items()})
        try:
            user = self._users and self._user_in(self._users.accounts(), asked)
        except InputError:
            return False
        return bool(user and user.may("engineer"))

    def _require(self, role: Role) -> Response | None:
        if not (accounts := self._accounts()):
            return None if role == "viewer" else abort(403, NO_USERS)
        g.user = user = self._user_in(accounts, request)
        if user is None and request.method in _READS and not is_api():
            return redirect(url_for("access.login", next=request.full_path.removesuffix("?")))
        if user is None:
            words = "Log in, or send a valid token from `edgeopt users token`."
            raise Unauthorized(words, www_authenticate=WWWAuthenticate("bearer"))
        if (shown := request.headers.get(_SHOWN_USER)) is not None and unquote(shown) != user.name:
            abort(412, f"Nothing was done, as {user.name} has logged in since. Reload this page.")
        if not user.may(role):
            abort(403, f"This needs the role {role}, and {user.name} has the role {user.role}.")
        return None

    def _accounts(self) -> Accounts:
        """A file that is lost or cannot be read shuts the page. It never opens it."""
        try:
            return self._users.accounts() if self._users else {}
        except InputError as error:
            abort(503, str(error))

    def _user_in(self, accounts: Accounts, asked: Request) -> User | None:
        if (token := token_in(asked)) is not None:
            name = _owner_of(accounts, token)
        else:
            login = _signed_login(accounts, asked)
            name = (
                login.name if login and self._users and self._users.logins.holds(login.id) else None
            )
        return User(name, accounts[name].role) if name else None

    @needs(None)
    def login(self) -> ResponseReturnValue:
        accounts, typed = self._accounts(), request.form.get("name", "")
        if not (accounts and self._users):
            return render_template("login.html", no_users=NO_USERS), 403 if typed else 200
        if request.method != "POST":
            return render_template("login.html")
        try:
            name = self._verified(accounts, typed, request.form.get("password", ""))
        except TooManyRequests as error:
            page = render_template("login.html", failure=error.description)
            return page, 429, error.get_headers()
        if name is None:
            log.warning("A login from %s failed", request.remote_addr)
            return render_template("login.html", failure="The name or the password is wrong."), 403
        wanted = request.args.get("next", "")
        is_ours = re.fullmatch(r"/(?![/\\]).*", wanted) and wanted.isprintable()
        response = redirect(wanted if is_ours else url_for("page.fleet"), 303)
        self._end_login()  # once its cookie is replaced, nobody could log it out
        login = _Login(name, self._users.logins.begin())
        response.set_cookie(
            _COOKIE,
            URLSafeTimedSerializer(accounts[name].cookie_key).dumps(login),
            LASTS_S,
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response

    def _verified(self, accounts: Accounts, typed: str, password: str) -> str | None:
        """A try counts before it is checked, so that many at once gain nothing."""
        name, address = name_in(accounts, typed), request.remote_addr or ""
        tries = (self._by_address, address), (self._by_name, typed.strip().casefold())
        for quota, who in tries:
            quota.take(who)
        if not self._hashing.acquire(timeout=1):
            raise TooManyRequests("Many are logging in just now. Try again.", retry_after=1)
        try:
            if not is_password_of(accounts.get(name or ""), password):
                return None
        finally:
            self._hashing.release()
        for quota, who in tries:
            quota.give_back(who)
        return name

    @needs(None)
    def logout(self) -> Response:
        if not self._end_login():
            abort(500, _NOT_FOR_GOOD)
        response = redirect(url_for(".login"), 303)
        response.delete_cookie(_COOKIE)
        return response

    def _end_login(self) -> bool:
        """Only its holder knows its id, so this needs no signature, and no file of users."""
        login = _claimed_login(request)
        return self._users.logins.end(login.id) if login and self._users else True


def _refuse_other_origins() -> None:
    """Browsers send the first header only over TLS or to loopback. Programs send neither."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_ours = origin is None or origin.partition("://")[2] == urlsplit(request.host_url).netloc
    if not (site in ("same-origin", "none") if site else is_ours):
        abort(403, "This came from another site's page, so it is refused.")


def token_in(asked: Request) -> str | None:
    sent = asked.authorization
    return (sent.token or "") if sent and sent.type == "bearer" else None


def _owner_of(accounts: Accounts, token: str) -> str | None:
    hashed = hash_of_token(token)
    owners = (n for n, a in accounts.items() if hmac.compare_digest(a.token_hash or "", hashed))
    return next(owners, None)


def _claimed_login(asked: Request) -> _Login | None:
    match URLSafeTimedSerializer("").loads_unsafe(asked.cookies.get(_COOKIE, "")[:2048])[1]:
        case [str(name), str(id_)]:
            return _Login(name, id_)
    return None


def _signed_login(accounts: Accounts, asked: Request) -> _Login | None:
    """The cookie names its user, whose own key must then have signed it."""
    if not (login := _claimed_login(asked)) or login.name not in accounts:
        return None
    try:
        signer = URLSafeTimedSerializer(accounts[login.name].cookie_key)
        signer.loads(asked.cookies[_COOKIE], LASTS_S)
    except BadData:
        return None
    return login
