"""The examples in the docs run, commands print the released JSON, and links resolve."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tests.released import FIXTURE_DIRECTORY, PASSWORD, disable_charts, find_differences, load_json, run_command

from triway_resources import SAMPLE_DIRECTORY

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_RUNS = {path.stem: load_json(path) for path in sorted((FIXTURE_DIRECTORY / "commands").glob("*.json"))}


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def samples_as_cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "samples"))


@pytest.fixture
def additional_inputs(samples_as_cwd, monkeypatch):
    """Write the tables that the released runs read besides the samples, and set their password."""
    monkeypatch.setenv("TRIWAY_PASSWORD", PASSWORD)
    Path("tied.csv").write_text("ID,Test,Task\nA,9,5\nB,7,6\nC,7,6\nD,7,4\nE,5,3\n")
    Path("late.csv").write_text(
        "Applicant ID,Name,Gender,Age group,Years of experience,Reference,Written test,Work sample,Interview\n"
        "A181,Late Entrant,Woman,Under 40,4,Good,70,7,15\n"
    )
    month = pd.read_csv("made-up second month.csv")
    batch = month.head(30)
    batch.assign(**{"Worst area": batch["Worst area"] / 100}).to_csv("other units.csv", index=False)
    batch.assign(**{"Worst radius": batch["Worst radius"] * 10}).to_csv("shifted.csv", index=False)
    month[["Case ID"]].assign(Diagnosis="Malignant").to_csv("all malignant.csv", index=False)


@pytest.mark.usefixtures("additional_inputs")
@pytest.mark.parametrize("name", RELEASED_RUNS)
def test_commands_print_the_released_json(name, monkeypatch):
    disable_charts(monkeypatch)
    for record in RELEASED_RUNS[name]:
        command, random_keys = record["command"], record.get("random_keys", ())
        if command.startswith("restore "):
            Path(command.removeprefix("restore ")).write_bytes(b"")  # Only a damaged project can be restored.
        if command.startswith("select start ") and "--budget" in command:
            command += " --min-score 0"  # The changelog's upgrade step for the released funding rule.
        output = run_command(command).output
        assert list(find_differences(record["output"], output, random_keys=random_keys)) == [], command


def test_the_console_examples_succeed():
    """Run each example, except those that a released run begins with, which the test above covers."""
    released_commands = [[record["command"] for record in records] for records in RELEASED_RUNS.values()]
    blocks = [block for page in PAGES for block in find_code_blocks(page, "console")]
    assert blocks
    for block in blocks:
        commands = [line.removeprefix("triway ").replace(" --json", "") for line in block.splitlines()]
        if commands not in [released[: len(commands)] for released in released_commands]:
            for command in commands:
                run_command(command)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page):
    namespace = {}
    exec("\n".join(find_code_blocks(page, "python")), namespace)
    assert "triway" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
