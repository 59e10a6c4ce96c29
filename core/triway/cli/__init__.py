"""The command line. It calls the same operations as the window, and holds no rules of its own."""

import json
from collections.abc import Sequence

from triway.cli.hints import format_error
from triway.cli.parser import build_parser
from triway.cli.terminal import print_message, print_output
from triway.common.crashes import record_crash
from triway.common.errors import InputError

COMMANDS = ("select", "triage", "report", "verify", "erase", "password", "restore")


def run_cli(argv: Sequence[str]) -> int:
    """Run the command in `argv`, print its result and return the exit code."""
    args = build_parser().parse_args(argv)
    try:
        result = args.load_command()(args)
    except InputError as error:
        print_message(f"triway: {format_error(error)}")
        return 1
    except KeyboardInterrupt:
        print_message("triway: stopped. The project is as it was before this command.")
        return 130
    except Exception as error:
        print_message(f"triway: {record_crash(error)}")
        return 70
    for message in result.messages:
        print_message(message)
    print_output(json.dumps(result.data, allow_nan=False) if args.json else result.text)
    return int(result.exit_code)
