"""Password input. A password is never an argument, which the process list and the shell history would expose."""

import os
import sys
from getpass import getpass

from triway.cli.terminal import escape_controls
from triway.common.errors import InputError
from triway.project.project import validate_password

PASSWORD_ENV, NEW_PASSWORD_ENV, EXPORT_PASSWORD_ENV = "TRIWAY_PASSWORD", "TRIWAY_NEW_PASSWORD", "TRIWAY_EXPORT_PASSWORD"


def read_password(file_name: str) -> str:
    """Read the password for `file_name` from the environment, or else from the terminal."""
    if not (password := os.environ.get(PASSWORD_ENV)) and not sys.stdin.isatty():
        raise InputError(f'"{file_name}" is password-protected. Put its password in {PASSWORD_ENV}.')
    return password or getpass(f'Password of "{escape_controls(file_name)}": ')


def read_new_password(fallback_env: str = PASSWORD_ENV) -> str:
    """Read and validate a new password from `NEW_PASSWORD_ENV`, from `fallback_env`, or else from the terminal."""
    if password := os.environ.get(NEW_PASSWORD_ENV) or os.environ.get(fallback_env):
        return validate_password(password)
    if not sys.stdin.isatty():
        raise InputError(f"There is no terminal to ask for the new password in. Put it in {fallback_env}.")
    return validate_password(getpass("New password: "), getpass("The same again: "))
