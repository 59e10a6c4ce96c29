"""The top-level commands: report, verify, password, restore and erase."""

from argparse import Namespace

from triway.cli.common import CommandResult, add_recovery_key, build_export_result, open_any_project, open_project_as
from triway.cli.passwords import NEW_PASSWORD_ENV, PASSWORD_ENV, read_new_password
from triway.common.errors import InputError
from triway.common.text_format import format_count, format_list
from triway.project.opening import restore_project
from triway.project.selection import erasure
from triway.project.selection.rounds import verification
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.project.triage import case_erasure
from triway.project.triage.snapshot import TriageProject
from triway.reports import triage
from triway.reports.report import write_report
from triway.views.audit_log import format_entry
from triway.views.triage.governance import Period


def run_report(args: Namespace) -> CommandResult:
    with open_any_project(args) as project:
        period = Period(args.start_date, args.end_date)
        if period == Period() and not args.anonymous:
            write_report(project, args.output_path)
        elif isinstance(project.state, SelectionSnapshot):
            raise InputError(f'"{args.project.name}" is a selection. --from, --to and --anonymous are for triage only.')
        else:
            triage.write_report(project, args.output_path, period=period, anonymous=args.anonymous)
    return build_export_result(project, {"report": str(args.output_path)}, f"Wrote {args.output_path}")


def run_verify(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        differences = verification.verify_rounds(project.state)
    text = "\n".join(differences) or verification.VERIFIED_MESSAGE
    return CommandResult({"differences": differences}, text, exit_code=bool(differences))


def run_password(args: Namespace) -> CommandResult:
    with open_any_project(args) as project:
        if args.remove:
            project.remove_password()
        else:
            project.set_password(read_new_password(NEW_PASSWORD_ENV if project.password else PASSWORD_ENV))
    message = "The password is removed." if args.remove else "The password is set. Earlier copies stay as they are."
    return add_recovery_key(CommandResult({"protected": not args.remove}, message), project)


def run_restore(args: Namespace) -> CommandResult:
    with open_any_project(args, restore_project) as project:
        message = format_entry(project.state, project.state.records.audit_log[len(project.state.records.audit_log)])
    return CommandResult({"restored": True}, f"{message}. Anything done after that must be done again.")


def run_erase(args: Namespace) -> CommandResult:
    with open_any_project(args) as project:
        is_selection = isinstance(project.state, SelectionSnapshot)
        if args.before if is_selection else args.unsuccessful:
            raise InputError("--unsuccessful is for selections, and --before is for triage projects.")
        row_count = (_erase_candidates if is_selection else _erase_cases)(project, args)
    text = f"Erased {format_count(row_count, 'row')}. Exports and copies made earlier are not changed."
    return CommandResult({"erased": row_count}, text)


def _erase_candidates(project: SelectionProject, args: Namespace) -> int:
    if args.unsuccessful:
        return erasure.erase_unsuccessful(project)
    erasure.erase_candidate(project, project.state.find_candidate(args.query))
    return 1


def _erase_cases(project: TriageProject, args: Namespace) -> int:
    if args.before:
        return case_erasure.erase_cases_before(project, args.before)
    matches = case_erasure.find_person_rows(project.state, args.query)
    if len(matches) > 1 and not args.all:
        raise InputError(f"These may be different people: {format_list(matches)}. Choose in the window, or add --all.")
    first, *others = matches.values()
    case_erasure.erase_cases(project, row_ids := first.append(others))
    return len(row_ids)
