"""The argument parser: every command and its options."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from triway.cli.terminal import escape_controls

# A command is passed inside a lambda, so that --help and a usage error import none of these modules.
lazy from triway.cli import decisions, panel, project, select, triage, triage_batches, triage_service

type CommandLoader = Callable[[], object]

_EXPORT_COMMANDS = ("report", "sheets", "second-opinions", "letters")


def _parse_pair(text: str) -> tuple[str, str]:
    name, separator, value = text.rpartition("=")
    if not separator:
        raise ArgumentTypeError(f'"{text}" must have the form NAME=VALUE')
    return name, value


def _parse_mapping(text: str) -> dict[str, dict[str, str]]:
    if not (match := re.fullmatch(r"(.+):(.+)=(.*)", text)):
        raise ArgumentTypeError(f'"{text}" must have the form COLUMN:OLD=NEW')
    return {match[1]: {match[2]: match[3]}}


def _parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f'"{text}" must be a date such as 2026-07-31') from None


def _add_list_option(parser: Any, flag: str, metavar: str, help: str, type: Any = str) -> None:
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help, type=type)


class _EscapingParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(escape_controls(message))


class _CommandGroup:
    """The subcommands of `parser`, which its usage line shows as `metavar`."""

    def __init__(self, parser: ArgumentParser, metavar: str) -> None:
        self._subparsers = parser.add_subparsers(required=True, metavar=metavar)

    def add_group(self, name: str, help: str) -> _CommandGroup:
        return _CommandGroup(self._subparsers.add_parser(name, help=help), "STEP")

    def add_command(
        self, name: str, load: CommandLoader, help: str, *, creates_project: bool = False
    ) -> ArgumentParser:
        """Add the command `name`, whose function `load` returns, with the arguments that all commands share."""
        parser = self._subparsers.add_parser(name, help=help, description=help)
        parser.set_defaults(load_command=load)
        if creates_project:
            _add_creation_options(parser)
        else:
            parser.add_argument("project", type=Path, metavar="P", help="the project file")
        if name in _EXPORT_COMMANDS:
            parser.add_argument("--unprotected", action="store_true", help="export without a password")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.add_argument("--by", default="", metavar="NAME", help="who the history names (default: your login)")
        return parser


def _add_creation_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="a workbook or a CSV file")
    parser.add_argument("--project", type=Path, required=True, metavar="P", help="the project file to create")
    parser.add_argument("--id", metavar="COL", help="the column of IDs (default: found by its header)")
    parser.add_argument("--protect", action="store_true", help="with a password: asked for, or in TRIWAY_PASSWORD")
    _add_read_options(parser)


def _add_read_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument("--sheet", metavar="NAME")
    group.add_argument("--header-row", type=int, metavar="N", help="0 if there is none")
    group.add_argument("--decimal", choices=["point", "comma"])
    group.add_argument("--dates", choices=["day-first", "month-first"])
    group.add_argument("--encoding", metavar="NAME")
    group.add_argument("--hidden-rows", choices=["keep", "drop"], help="rows that are hidden or filtered out")
    group.add_argument("--hidden-columns", choices=["keep", "drop"], help="columns that are hidden")
    group.add_argument("--struck", choices=["keep", "drop"], help="rows and cells that are struck through")
    group.add_argument("--row-names", action=BooleanOptionalAction, help="the first column has no heading, as from R")
    _add_list_option(group, "--missing", "CODE", "codes that mean no value, such as -200")
    _add_list_option(group, "--map", "COL:OLD=NEW", "read a value as another, or as blank", _parse_mapping)
    _add_list_option(group, "--kind", "COL=KIND", "read a column as number, text or date", _parse_pair)
    _add_list_option(group, "--name", "C=NAME", "name a column, by its letter", _parse_pair)
    _add_list_option(group, "--cell", "C7=VALUE", "correct a cell", _parse_pair)
    _add_list_option(group, "--keep-rows", "N", "rows to keep that would be left out", int)
    _add_list_option(group, "--drop-rows", "N", "rows to leave out", int)


def _add_limit_options(parser: ArgumentParser) -> None:
    parser.add_argument("--places", type=int, metavar="K")
    parser.add_argument("--budget", metavar="AMOUNT", help="in place of --places, or beside it")
    parser.add_argument("--cost", metavar="COL", help="what each candidate takes from the budget")
    description = "pass over those who don't fit the budget, and fund down to this overall score"
    parser.add_argument("--min-score", metavar="SCORE", help=description)
    description = "accept nobody before this round (default: the last that adds a criterion)"
    parser.add_argument("--accept-from", type=int, metavar="R", help=description)
    _add_list_option(parser, "--reserve", "COL=VALUE:N", "at least N places for this group", _parse_pair)
    parser.add_argument("--pooling", choices=["on", "off"], help="allow for assessors' leniency (default: on)")
    parser.add_argument("--waitlist", type=int, metavar="N", help="how many are told that they are on it")
    _add_list_option(parser, "--guidance", "COL=TEXT", "for assessors", lambda text: text.partition("=")[::2])


def _add_identity_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("who is who", "WHO is a candidate's ID or an assessor's name")
    for flag, help in (("--same-person", "one person: the first is kept"), ("--different-people", "not one person")):
        group.add_argument(flag, nargs="+", action="append", default=[], metavar="WHO", help=help)
    group.add_argument("--keep-duplicates", action="store_true", help="keep every likely duplicate among candidates")


def _add_panel_commands(commands: _CommandGroup) -> None:
    assessors = commands.add_command(
        "assessors", lambda: panel.run_assessors, "Name the assessors, and show their progress."
    )
    assessors.add_argument("names", nargs="*", metavar="NAME[=CAPACITY]")
    _add_list_option(assessors, "--conflict", "NAME=ID", "a conflict of interest", _parse_pair)
    _add_list_option(assessors, "--give", "NAME=ID", "give a candidate to an assessor", _parse_pair)
    _add_list_option(assessors, "--take", "NAME=ID", "take a candidate from an assessor", _parse_pair)
    _add_list_option(assessors, "--drop", "NAME", "assessors who dropped out")
    deal = commands.add_command("deal", lambda: panel.run_deal, "Share the open candidates out among the assessors.")
    _add_identity_options(assessors)
    _add_identity_options(deal)
    deal.add_argument("--each", type=int, default=2, metavar="N", help="reviews of each candidate (default: 2)")
    summary = "Export sheets for those who are too close to call."
    second_opinions = commands.add_command("second-opinions", lambda: panel.run_second_opinions, summary)
    second_opinions.add_argument("output_directory", type=Path, metavar="DIRECTORY")
    second_opinions.add_argument("--count", type=int, metavar="N", help="ask for the N reviews that are worth most")


def _add_decision_commands(commands: _CommandGroup) -> None:
    def add_decision(name: str, load: CommandLoader, help: str, id_nargs: str | None) -> ArgumentParser:
        parser = commands.add_command(name, load, help)
        if id_nargs:
            parser.add_argument("ids", nargs=id_nargs, metavar="ID")
        parser.add_argument("--reason", default="")
        return parser

    commands.add_command("status", lambda: decisions.run_status, "Show where everyone stands.")
    _add_limit_options(
        commands.add_command("set", lambda: decisions.run_set, "Change the places, the budget or the waitlist.")
    )
    confirm = commands.add_command("confirm", lambda: decisions.run_confirm, "Confirm the proposed round.")
    confirm.add_argument("--allow-unusual", action="store_true", help="take a score far from all the others")
    confirm.add_argument("--reassess-tie", action="store_true", help="defer a tie in the last round to an extra round")
    _add_identity_options(confirm)
    add_decision("reopen", lambda: decisions.run_reopen, "Make the last confirmed round a proposal again.", None)
    add_decision("let-stand", lambda: decisions.run_let_stand, "Keep a round that a correction would change.", None)
    override = add_decision("override", lambda: decisions.run_override, "Decide by hand, in the proposed round.", "+")
    override.add_argument("--to", required=True, choices=["accepted", "deferred", "rejected", "proposal"])
    summary = "Decide who meets a requirement, where that depends on their assessors."
    requirement = add_decision("requirement", lambda: decisions.run_requirement, summary, None)
    _add_list_option(requirement, "--met", "ID", "candidates who meet it")
    _add_list_option(requirement, "--not-met", "ID", "candidates who do not")
    withdraw = add_decision("withdraw", lambda: decisions.run_withdraw, "Take candidates out.", "+")
    withdraw.add_argument("--undo", action="store_true")
    add_decision("bring-back", lambda: decisions.run_bring_back, "Bring rejected candidates into the next round.", "+")
    summary = "Give a free place to the first on the waitlist, or to another."
    add_decision("offer", lambda: decisions.run_offer, summary, "?")
    answer = add_decision("answer", lambda: decisions.run_answer, "Record what became of an offer.", "+")
    answer.add_argument("--offer", required=True, choices=["made", "accepted", "declined"])
    correct = add_decision("correct", lambda: decisions.run_correct, "Correct a candidate's score.", None)
    correct.add_argument("id", metavar="ID")
    correct.add_argument("--score", required=True, type=_parse_pair, metavar="COL=SCORE")
    correct.add_argument("--round", type=int, required=True, metavar="R")
    summary = "Write a letter to each candidate, and a mail-merge sheet."
    letters = commands.add_command("letters", lambda: decisions.run_letters, summary)
    letters.add_argument("output_directory", type=Path, metavar="DIRECTORY")
    letters.add_argument("--call", metavar="NAME", help="what they applied to")
    _add_list_option(letters, "--templates", "DOCX", "edited templates, which the project then keeps", Path)
    letters.add_argument("--columns", nargs="*", metavar="COL", help="more columns for the mail-merge sheet")
    templates = commands.add_command(
        "templates", lambda: decisions.run_templates, "Save the letters' templates, to edit in Word."
    )
    templates.add_argument("output_directory", type=Path, metavar="DIRECTORY")


def _add_select_commands(commands: _CommandGroup) -> None:
    summary = "Create a selection and run its first round."
    start = commands.add_command("start", lambda: select.run_start, summary, creates_project=True)
    _add_limit_options(start)
    start.add_argument("--assessor", metavar="COL", help="the table has one row for each review, by this column")
    start.add_argument("--like", type=Path, metavar="P", help="take over this selection's settings and assessors")
    _add_list_option(start, "--show", "COL", "columns for assessors to read")
    start.add_argument("--method", choices=["planned", "published", "losses"], help="default: planned")
    start.add_argument("--rounds", type=int, metavar="R", help="counting the first (default: 3)")
    _add_list_option(start, "--capacity", "N", "how many can be reassessed in each later round", int)
    _add_list_option(start, "--criteria", "COL", "default: the columns of numbers, if each is plainly a mark")
    _add_list_option(start, "--lower-is-better", "COL", "criteria in which less is better")
    description = "criteria in which more is better, whatever their names suggest"
    _add_list_option(start, "--higher-is-better", "COL", description)
    _add_list_option(start, "--weights", "COL=W", "default: 1 each", _parse_pair)
    _add_list_option(start, "--range", "COL=LOW:HIGH", "allowed scores", _parse_pair)
    _add_list_option(start, "--require", "COL=SCORE", "the worst score that keeps a candidate in", _parse_pair)
    _add_list_option(start, "--ratings", "COL=WORST,...,BEST", "the order of worded ratings", _parse_pair)
    _add_list_option(start, "--later", "NAME=ROUND", "criteria first scored in a later round", _parse_pair)
    start.add_argument("--allow-unusual", action="store_true", help="take a score far from all the others")
    _add_list_option(start, "--demographics", "COL", "columns for the fairness table, never scored")
    start.add_argument("--blanks", choices=["ask", "worst", "median"], help="what a blank counts as")
    start.add_argument("--combine", choices=["replace", "average"], help="what a new score does")
    start.add_argument("--thresholds", type=float, nargs=2, metavar=("ALPHA", "BETA"))
    start.add_argument("--losses", type=float, nargs=6, metavar=("PP", "BP", "NP", "PN", "BN", "NN"))

    next_ = commands.add_command("next", lambda: select.run_next, "Run the next round on new scores for the deferred.")
    next_.add_argument("scores", type=Path, nargs="*", metavar="SCORES", help="sheets, or tables of reviews")
    next_.add_argument("--carry-forward", action="store_true", help="keep the earlier score where there is no new one")
    reviews = commands.add_command("reviews", lambda: panel.run_reviews, "Bring in reviews, and leave the round open.")
    reviews.add_argument("scores", type=Path, nargs="+", metavar="SCORES")
    for parser in (next_, reviews):
        parser.add_argument("--allow-unusual", action="store_true", help="take scores far outside those seen so far")
        parser.add_argument("--overlap", choices=["replace", "average"], help="for scores that were already brought in")
        _add_read_options(parser)
    for command in (start, next_):
        command.add_argument("--propose", action="store_true", help="leave the round as a proposal")

    add = commands.add_command("add", lambda: select.run_add, "Add late entrants.")
    add.add_argument("table", type=Path, metavar="TABLE")
    _add_read_options(add)
    _add_panel_commands(commands)
    _add_decision_commands(commands)

    sheets = commands.add_command("sheets", lambda: select.run_sheets, "Export score sheets for the deferred.")
    sheets.add_argument("output_directory", type=Path, metavar="DIRECTORY")
    _add_list_option(sheets, "--assessors", "NAME", "one sheet each (default: those who were dealt candidates)")
    sheets.add_argument("--not-blind", action="store_true", help="show names and earlier scores")

    settle = commands.add_command("settle", lambda: select.run_settle, "Settle a tie for the last place.")
    tie_break = settle.add_mutually_exclusive_group(required=True)
    tie_break.add_argument("--criterion", metavar="COL")
    tie_break.add_argument("--lottery", action="store_true")
    tie_break.add_argument("--choose", nargs="+", metavar="ID")
    settle.add_argument("--allow-unusual", action="store_true", help="take a score far from all the others")
    settle.add_argument("--reason", default="", help="needed with --choose")
    for command in (start, next_, reviews, settle):
        _add_identity_options(command)


def _add_triage_commands(commands: _CommandGroup) -> None:
    summary = "Create a triage job and learn from past cases."
    train = commands.add_command("train", lambda: triage.run_train, summary, creates_project=True)
    train.add_argument("--outcome", required=True, metavar="COL")
    train.add_argument("--patient", metavar="COL", help="keep one patient's rows together in validation")
    train.add_argument("--date", metavar="COL", help="validate on the latest cases")
    train.add_argument("--method", choices=["committee", "published"], default="committee")
    _add_list_option(train, "--ignore", "COL", "columns not to learn from")
    _add_list_option(train, "--keep", "COL", "columns to learn from though they would be left out")
    _add_list_option(train, "--merge", "OLD=NEW", "count one outcome as another, or give a code a name", _parse_pair)
    _add_list_option(train, "--subgroups", "COL", "more columns in whose groups the miss bound must hold")
    _add_policy_options(train)

    summary = "Create a triage job with no past outcomes."
    start = commands.add_command("start", lambda: triage.run_start, summary, creates_project=True)
    start.add_argument("--outcomes", nargs="+", required=True, metavar="NAME")
    _add_list_option(start, "--ignore", "COL", "columns to show but not to learn from")
    _add_policy_options(start)

    change = commands.add_command("set", lambda: triage.run_set, "Change the rule or the safeguards for new batches.")
    change.add_argument("--no-red-flags", action="store_true", help="remove those that are set")
    relax = change.add_mutually_exclusive_group()
    relax.add_argument("--relax", nargs="+", metavar="COL", help="exempt these subgroups from the miss bound")
    relax.add_argument("--no-relax", action="store_true", help="bound the misses in every subgroup again")
    change.add_argument("--reason", default="", help="required with --relax")
    _add_policy_options(change)

    run = commands.add_command(
        "run", lambda: triage_batches.run_batch, "Decide the clear cases in a table, and refer the rest."
    )
    run.add_argument("table", type=Path, metavar="TABLE")
    run.add_argument("--id", metavar="COL", help="default: as in the past cases")
    run.add_argument("--allow-missing-columns", action="store_true", help="count them as blank")
    _add_read_options(run)
    commands.add_command("retrain", lambda: triage.run_retrain, "Learn again, adding the outcomes that are now known.")
    compare = commands.add_command("compare", lambda: triage.run_compare, "Compare a version with the one in use.")
    use = commands.add_command("use", lambda: triage.run_use, "Sign a version off for use.")
    for command in (compare, use):
        command.add_argument("number", type=int, metavar="VERSION")
    use.add_argument("--reason", default="")
    _add_service_commands(commands)


def _add_policy_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--setting",
        choices=["clinical", "employment", "other"],
        help="only a clinical project learns from protected characteristics (default: other)",
    )
    parser.add_argument("--must-not-miss", metavar="OUTCOME", help="default: every outcome is protected")
    _add_list_option(parser, "--unprotected", "OUTCOME", "outcomes that need not be ruled out")
    policy = parser.add_mutually_exclusive_group()
    policy.add_argument("--miss-bound", type=float, metavar="SHARE", help="the most missed on average (default: 0.05)")
    policy.add_argument("--review-share", type=float, metavar="SHARE", help="from 0 to 1")
    policy.add_argument("--max-miss-rate", type=float, metavar="SHARE", help="from 0 to 1, held with 95%% confidence")
    policy.add_argument("--costs", type=float, nargs=3, metavar=("MISS", "FALSE_ALARM", "REVIEW"))
    parser.add_argument("--mode", choices=["automatic", "never-clear", "shadow"])
    parser.add_argument("--check-share", type=float, metavar="SHARE", help="of automatic decisions (default: 0.05)")
    _add_list_option(parser, "--red-flag", "RULE", 'always review, as in "Potassium over 6"')


def _add_service_commands(commands: _CommandGroup) -> None:
    accept = commands.add_command(
        "accept", lambda: triage_batches.run_accept, "Let the model decide a held batch as it is."
    )
    summary = "Convert a held batch's column, now and from now on."
    convert = commands.add_command("convert", lambda: triage_batches.run_convert, summary)
    summary = "Take a batch that was run by mistake out of use."
    set_aside = commands.add_command("set-aside", lambda: triage_batches.run_set_aside, summary)
    for command in (accept, convert, set_aside):
        command.add_argument("batch", type=int, metavar="BATCH")
    convert.add_argument("column", metavar="COL")
    convert.add_argument("factor", type=float, metavar="FACTOR", help="what to multiply it by")
    convert.add_argument("--add", type=float, default=0, metavar="N", help="what to add after that")

    summary = "Record true outcomes, and list the missed cases."
    outcomes = commands.add_command("outcomes", lambda: triage_service.run_outcomes, summary)
    outcomes.add_argument("table", type=Path, metavar="TABLE")
    outcomes.add_argument("--id", metavar="COL", help="default: as in the batches")
    outcomes.add_argument("--outcome", metavar="COL", help="default: as in the past cases")
    outcomes.add_argument("--match-by", choices=["case", "patient"], help="what the IDs are, where that is in doubt")
    description = "which cases are meant, where a patient has several"
    outcomes.add_argument("--patient-cases", choices=["latest", "earliest", "all", "none"], help=description)
    outcomes.add_argument("--listed", metavar="OUTCOME", help="the outcome of every row, if no column holds outcomes")
    description = "the batches that --unlisted fills in; default: those that the table is about"
    outcomes.add_argument("--unlisted-batches", type=int, nargs="+", metavar="N", help=description)
    unlisted = outcomes.add_mutually_exclusive_group()
    unlisted.add_argument("--unlisted", metavar="OUTCOME", help="the outcome of the cases that the table leaves out")
    unlisted.add_argument("--unlisted-unknown", action="store_true", help="their outcome is not known yet")
    _add_read_options(outcomes)
    commands.add_command(
        "undo-outcomes", lambda: triage_service.run_undo_outcomes, "Undo the latest import of true outcomes."
    )
    summary = "Show each month against the promise, and what needs attention."
    commands.add_command("status", lambda: triage_service.run_status, summary)
    resume = commands.add_command(
        "resume", lambda: triage_service.run_resume, "Resume automatic clearing after a stop."
    )
    summary = "List the cases that are waiting, flagged or missed."
    list_cases = commands.add_command("list", lambda: triage_service.run_list, summary)
    list_cases.add_argument("which", choices=["waiting", "flagged", "missed"])
    decide = commands.add_command("decide", lambda: triage_service.run_decide, "Record a person's decision on a case.")
    acted_on = commands.add_command(
        "acted-on", lambda: triage_service.run_acted_on, "Mark a flagged or missed case as acted on."
    )
    for command in (decide, acted_on):
        command.add_argument("case", metavar="ID")
        command.add_argument("--note", default="")
    decide.add_argument("outcome", metavar="OUTCOME")
    for command in (outcomes, decide, acted_on):
        command.add_argument("--batch", type=int, metavar="N", help="needed where IDs start again in each batch")
    for command in (accept, set_aside, resume):
        command.add_argument("--reason", required=True)


def build_parser() -> ArgumentParser:
    description = 'Select candidates and triage cases. "triway" or "triway FILE" opens the window.'
    parser = _EscapingParser(prog="triway", description=description)
    parser.add_argument("--version", action="version", version=f"Triway {version('triway')}")
    commands = _CommandGroup(parser, "COMMAND")
    _add_select_commands(commands.add_group("select", "Fill places over a few rounds."))
    _add_triage_commands(commands.add_group("triage", "Learn from past cases, and sort new ones."))
    report = commands.add_command("report", lambda: project.run_report, "Write the Excel report.")
    report.add_argument("output_path", type=Path, metavar="OUT.xlsx")
    for flag, dest, day in (("--from", "start_date", "first day, as 2026-07-01"), ("--to", "end_date", "last day")):
        report.add_argument(flag, dest=dest, type=_parse_date, metavar="DATE", help=f"triage: the {day}")
    report.add_argument("--anonymous", action="store_true", help="triage: only the two pages that name nobody")
    commands.add_command(
        "verify", lambda: project.run_verify, "Replay a selection and report any difference from its record."
    )
    password = commands.add_command("password", lambda: project.run_password, "Add a password, or change it.")
    password.add_argument("--remove", action="store_true", help="remove it instead")
    commands.add_command(
        "restore", lambda: project.run_restore, "Put the latest backup in the place of a damaged project."
    )
    erase = commands.add_command("erase", lambda: project.run_erase, "Erase people's identities and notes for good.")
    target = erase.add_mutually_exclusive_group(required=True)
    target.add_argument("query", nargs="?", metavar="ID")
    target.add_argument("--unsuccessful", action="store_true", help="selection: everyone without a place")
    description = "triage: every decided case from before this day"
    target.add_argument("--before", type=_parse_date, metavar="DATE", help=description)
    erase.add_argument("--all", action="store_true", help="where the ID is in several batches, erase every one")
    return parser
