"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import spectrate
from spectrate.atomic import exiting_cleanly
from spectrate.cli.terminal import escaped, escaping_output
from spectrate.errors import IgnoredColumnWarning, InputError

COMMANDS = {
    "demo": "forecast the error on a bundled table, then check the forecast",
    "forecast": "forecast the error that more rows of a table would give",
    "fit": "fit a model to a table and save it",
    "predict": "add a saved model's predictions to a table",
    "score": "check a saved model on rows whose outcome is now known",
    "next": "choose the unlabelled rows that are most worth labelling",
    "rate": "work out the best λ and the rate for a stated spectrum",
    "simulate": "check the theory against real fits on a known spectrum",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    return _run(_parsed(argv))


def program() -> int:
    """`main`, in a process of its own, where what is imported stays until the end.

    Searching those objects for garbage, as they load and at exit, would double a short command.
    """
    gc.disable()
    arguments = _parsed(None)
    gc.freeze()
    gc.enable()
    status = _run(arguments)
    gc.freeze()
    return status


def _parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    # A pipe's encoding may lack λ, or a column's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    return _parser(words[0]).parse_args(words)


def _run(arguments: argparse.Namespace) -> int:
    with exiting_cleanly(), escaping_output():
        return _status_of(arguments)


def _status_of(arguments: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"note: {message}", file=sys.stderr)
            warnings.simplefilter("ignore", IgnoredColumnWarning)  # The table's notes say so.
            arguments.run(arguments)
    except (InputError, OSError) as error:
        print(f"spectrate {arguments.command}: {_cause(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


class _Parser(argparse.ArgumentParser):
    """Its help may be in colour, so only its errors, which quote the user, are escaped."""

    def error(self, message: str) -> NoReturn:
        super().error(escaped(message))


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(prog="spectrate", description=spectrate.__doc__)
    if chosen not in COMMANDS:  # Looking the version up would slow every command's start.
        version = import_module("importlib.metadata").version("spectrate")
        parser.add_argument("--version", action="version", version=f"spectrate {version}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported: the others' libraries take seconds to load.
        if name == chosen:
            module = import_module(f"spectrate.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
