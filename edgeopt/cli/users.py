"""`users add`, `password`, `remove`, `list` and `token`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edgeopt.cli.common import ConfigOption, JsonOption, print_json, print_table, say
from edgeopt.errors import InputError, suggest
from edgeopt.resources import DEFAULT_CONFIG

if TYPE_CHECKING:
    from edgeopt.web.users import Accounts, UserFile

commands = typer.Typer(no_args_is_help=True, help="Say who may log in to the page.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command()
def add(
    name: NameArgument,
    role: Annotated[
        Literal["viewer", "operator", "engineer"] | None,
        typer.Option(
            help="An operator gives commands. An engineer also edits programs and tools. "
            "Without it, a new user is a viewer, and a replaced one keeps the role."
        ),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="For a program, which will use a token.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Make the user anew. It ends logins and token.")
    ] = False,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from edgeopt.web import users

    def check(accounts: "Accounts") -> str:
        if (known := users.name_in(accounts, name)) and not replace:
            raise InputError(
                f'There is a user "{known}" already. Add --replace to make it anew, or use '
                "`edgeopt users password`."
            )
        return known or name

    users.check_name(name)
    file = _file_of(config)
    check(users.read_accounts(file.path))  # before a password is typed in vain
    typed = None if no_password else _password()
    with users.changing(file.path, config) as accounts:
        is_first, name = not accounts, check(accounts)
        role = role or (accounts[name].role if name in accounts else "viewer")
        accounts[name] = users.new_account(role, typed)
    file.logins.note_users()
    print(f"{name} is now {'a' if role == 'viewer' else 'an'} {role}, in {file.path}.")
    if is_first:
        print("From now on, the page asks everyone to log in.")


@commands.command()
def password(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Change a password, and end that user's logins. The role and the token stay."""
    from edgeopt.web.users import changing, new_account

    file = _file_of(config)
    _known(file.accounts(), name)  # before a password is typed in vain
    typed = _password()
    with changing(file.path, config) as accounts:
        old = accounts[name := _known(accounts, name)]
        accounts[name] = new_account(old.role, typed)
        accounts[name].token_hash = old.token_hash
    print(f"{name} has a new password, and must log in again.")


@commands.command()
def remove(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Remove a user, which ends that user's logins and token at once."""
    from edgeopt.web.users import changing

    with changing(_file_of(config).path, config) as accounts:
        del accounts[_known(accounts, name)]
    print(f"{name} is removed.")
    if not accounts:
        print("No user is left, so the page is read-only, and open to all who can reach it.")


@commands.command("list")
def list_(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """List the users and their roles."""
    header = "name", "role", "has_password", "has_token"
    rows = [
        (name, each.role, bool(each.password_hash), bool(each.token_hash))
        for name, each in sorted(_file_of(config).accounts().items())
    ]
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    elif rows:
        print_table(
            header, [(*row[:2], *("yes" if has else "no" for has in row[2:])) for row in rows]
        )
    else:
        print("There is no user, so the page is read-only, and open to all who can reach it.")


@commands.command()
def token(
    name: NameArgument,
    config: ConfigOption = DEFAULT_CONFIG,
    revoke: Annotated[bool, typer.Option("--revoke", help="End it, and make no new one.")] = False,
) -> None:
    """Print a new token for the API, with this user's role. It ends the one before."""
    from edgeopt.web.users import changing, new_token

    with changing(_file_of(config).path, config) as accounts:
        account = accounts[_known(accounts, name)]
        account.token_hash = None
        made = None if revoke else new_token(account)
    say("Keep this token: it cannot be shown again." if made else f"{name} has no token now.")
    if made:
        print(made)


def _file_of(config: Path) -> "UserFile":
    from edgeopt.service.config.reading import read_config_file
    from edgeopt.web.users import UserFile

    return UserFile(config, read_config_file(config))


def _known(accounts: "Accounts", typed: str) -> str:
    from edgeopt.web.users import name_in

    if name := name_in(accounts, typed):
        return name
    hint = suggest(typed, accounts) if accounts else "Add one with `edgeopt users add`."
    raise InputError(f'There is no user "{typed:.64}". {hint}')


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
