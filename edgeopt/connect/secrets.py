"""Reads passwords and TLS files. The bridge runs this with no libraries."""

import os
import ssl
from pathlib import Path

from edgeopt.errors import InputError
from edgeopt.importers.text import utf8_text


def read_secret(folder: Path, file: Path | None, variable: str | None) -> str | None:
    """From the keys `password_file` and `password_env`. No error repeats the variable's name."""
    if variable:
        if variable not in os.environ:
            raise InputError("password_env names a variable that is not set.")
        return os.environ[variable]
    if not file:
        return None
    try:
        return utf8_text((folder / file).read_bytes()).rstrip("\r\n")
    except OSError as error:
        raise InputError(f"the password file {folder / file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"the password file {folder / file} is not UTF-8 text.") from None


def tls_context(
    folder: Path, ca_file: Path | None, cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext:
    """With no `ca_file`, it trusts the system's authorities."""
    ca, cert, key = (folder / path if path else None for path in (ca_file, cert_file, key_file))
    at_fault = f"ca_file {ca}"
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            at_fault = f"cert_file {cert}, with its key,"
            context.load_cert_chain(cert, key, password="")  # never ask at a terminal
    except OSError as error:
        raise InputError(f"{at_fault} cannot be used: {error.strerror}.") from None
    return context
