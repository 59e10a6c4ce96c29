"""Passwords for a protected project's exports. A file for someone else never has one that opens the project."""

from pathlib import Path
from typing import Any

from triway.common.errors import InputError
from triway.project.project import Project
from triway.storage.records import SheetPassword, get_next_key


def issue_password(project: Project[Any], path: Path, recipient: str) -> str:
    """Return the password for the file at `path`: `project.export_password` if set, or else that of `recipient`."""
    if project.export_password is None:
        return issue_generated_password(project, path, recipient)
    if project.export_password and project.export_password in (project.password, project.recovery_key):
        raise InputError("That password opens the project too. Choose another for files that go to someone else.")
    return project.export_password


def issue_generated_password(project: Project[Any], path: Path, recipient: str) -> str:
    """Return the password of `recipient` and add it to `project.issued_passwords`, or "" if there is no protection."""
    if password := project.derive_password(recipient):
        project.issued_passwords[path.name] = password
    return password


def issue_candidate_password(project: Project[Any], path: Path, candidate_id: int) -> str:
    return issue_password(project, path, f"candidate {candidate_id}")


def issue_sheet_password(project: Project[Any], path: Path, name: str) -> str:
    """Return the password for a sheet that `name` will return. A generated one is stored in the open transaction."""
    password, stored = issue_password(project, path, f"colleague {name}"), project.state.records.sheet_passwords
    if password and project.export_password is None and all(record.password != password for record in stored.values()):
        project.put_records(SheetPassword(get_next_key(stored), name, password))
    return password


def issue_report_password(project: Project[Any], path: Path) -> str:
    """Return the password for the user's own report. By default it is the project's, but never the recovery key."""
    if project.export_password is not None:
        return project.export_password
    is_recovered = project.password == project.recovery_key
    return issue_generated_password(project, path, "report") if is_recovered else project.password
