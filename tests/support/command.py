"""The `edgeopt` command with all its subcommands, to run in this process."""

from edgeopt.cli.app import app_with

app = app_with()
