import os
import random
import secrets
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import xlsxwriter
from hypothesis import settings
from tests import excel

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise every subprocess compiles its libraries again.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def crash_log(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.getbasetemp() / "errors.log"
    monkeypatch.setattr("triway.common.crashes.get_log_path", lambda: path)
    return path


@pytest.fixture(scope="session")
def token_rng():
    """Seed project tokens, which determine review assignments, blind codes and random checks."""
    rng = random.Random(0)
    seeded = SimpleNamespace(token_hex=lambda size: rng.randbytes(size).hex(), randbits=secrets.randbits)
    with patch("triway.project.project.secrets", seeded):
        yield rng


@pytest.fixture(autouse=True)
def reseeded_tokens(token_rng):
    token_rng.seed(1)
    yield
    token_rng.seed(0)  # The seed for any shared fixture that the next test sets up.


@pytest.fixture(scope="session")
def workbook_faults():
    """Collect the Excel rule violations of every workbook that Triway writes, on any thread, before encryption."""
    faults, close = [], xlsxwriter.Workbook.close

    def close_and_check(workbook):
        close(workbook)
        if workbook.doc_properties.get("comments") == "Made with Triway":  # Skips the tests' own malformed inputs.
            faults.extend(excel.find_violations(workbook.filename))

    with patch.object(xlsxwriter.Workbook, "close", close_and_check):
        yield faults


@pytest.fixture(autouse=True)
def workbook_validation(workbook_faults):
    yield
    faults, workbook_faults[:] = workbook_faults[:], []
    assert faults == []
