"""The page's users, in a file of their own that holds only hashes of passwords and tokens."""

import hashlib
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import LOCK_EX, flock
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from werkzeug.security import check_password_hash, generate_password_hash

from edgeopt.errors import InputError
from edgeopt.files import copy_owner, replacing
from edgeopt.service.config.loader import store_of
from edgeopt.service.config.schema import ConfigFile
from edgeopt.web.logins import Logins, folder_for

Role = Literal["viewer", "operator", "engineer"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may

_SHORTEST_PASSWORD, _LONGEST_PASSWORD, _LONGEST_NAME = 8, 256, 64


class User(NamedTuple):
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Account(BaseModel):
    """`cookie_key` signs this user's logins, so a new one ends them all."""

    role: Role
    password_hash: str | None = None
    token_hash: str | None = None
    cookie_key: str


Accounts = dict[str, Account]
_FILE = TypeAdapter(Accounts)


def new_account(role: Role, password: str | None) -> Account:
    if password is not None and not _SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
        raise InputError(f"A password has {_SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters.")
    hashed = password and generate_password_hash(password, "scrypt")
    return Account(role=role, password_hash=hashed, cookie_key=secrets.token_hex())


def check_name(name: str) -> None:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise InputError(
            f"A user's name has 1 to {_LONGEST_NAME} printable characters, and no space at an end."
        )


def name_in(accounts: Accounts, typed: str) -> str | None:
    """A tablet's keyboard adds capitals and spaces of its own."""
    return next((name for name in accounts if name.casefold() == typed.strip().casefold()), None)


def is_password_of(account: Account | None, password: str) -> bool:
    if account and account.password_hash:
        return check_password_hash(account.password_hash, password)
    generate_password_hash(password, "scrypt")  # so that the time taken gives no name away
    return False


def hash_of_token(token: str) -> str:
    """A token is long and random, so a quick hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def new_token(account: Account) -> str:
    token = f"edgeopt_{secrets.token_urlsafe()}"
    account.token_hash = hash_of_token(token)
    return token


def read_accounts(path: Path, *, had_users: bool = False) -> Accounts:
    try:
        return _FILE.validate_json(path.read_bytes())
    except FileNotFoundError as error:
        if not had_users:
            return {}
        raise InputError(
            f"{path} is missing. The page has had users, so it stays shut. Put back a copy, or "
            "add the users again with: edgeopt users add NAME --role engineer -c CONFIGURATION"
        ) from error
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. It must be a file that the service's user "
            "may read, so give it the owner and the group of the configuration."
        ) from error
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged, or is not a file that `edgeopt users` wrote. "
            "Put back a copy, or delete it and add the users again with `edgeopt users add`."
        ) from error


@contextmanager
def changing(path: Path, config: Path) -> Iterator[Accounts]:
    """A new file gets the owner and the group of `config`, and nobody else may read it."""
    path = path.resolve()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        flock(folder, LOCK_EX)
        yield (accounts := read_accounts(path))
        like = (path if path.exists() else config).stat()
        with replacing(path, is_private=True) as draft:
            copy_owner(like, draft)
            draft.chmod(0o600 | like.st_mode & stat.S_IRGRP)
            draft.write_bytes(_FILE.dump_json(accounts, indent=2))
    finally:
        os.close(folder)


class UserFile:
    """Reads the file again when it has changed. Once it has had users, it must be there."""

    def __init__(self, config: Path, file: ConfigFile) -> None:
        self.path = (config.parent / file.web.users).absolute()
        self.logins = Logins(folder_for(config, store_of(config, file)))
        self._known: tuple[object, Accounts] = None, {}

    def accounts(self) -> Accounts:
        stamp, (known_stamp, accounts) = None, self._known
        with suppress(OSError):
            seen = self.path.stat()
            stamp = seen.st_ino, seen.st_ctime_ns, seen.st_size
        if stamp is None or stamp != known_stamp:
            accounts = read_accounts(self.path, had_users=self.logins.had_users)
            self._known = stamp, accounts
        if accounts:
            self.logins.note_users()
        return accounts
