"""The options that say how to read a file, and which part each of its columns plays."""

import argparse

from spectrate.errors import InputError
from spectrate.losses import LOSSES
from spectrate.reading import FileTable, ReadOptions, open_table


def add_file_arguments(parser: argparse.ArgumentParser, metavar: str = "FILE") -> None:
    parser.add_argument(
        "file", metavar=metavar, help="delimited text, Excel, Parquet or .npz; - for standard input"
    )
    parser.add_argument(
        "--drop", metavar="COL", action="append", default=[], help="a column to leave out"
    )
    add = parser.add_argument_group("for a file that is ambiguous").add_argument
    add("--sheet", metavar="NAME", help="the worksheet, by name or by number from 1")
    add("--header-row", metavar="N", type=_row_number, help="the row of names, from 1; 0 for none")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add("--missing", metavar="CODE", action="append", default=[], help="a cell that means a gap")
    add("--encoding", metavar="NAME", help="the text's encoding, such as cp1251 or shift_jis")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add, losses = parser.add_argument, [n for n, loss in LOSSES.items() if not loss.is_for_classes]
    add("--target", metavar="COL", action="append", required=True, help="a column to predict")
    add("--classify", action="store_true", help="the target's numbers stand for classes")
    add("--loss", choices=["auto", *losses], default="auto", help="poisson for counts and amounts")
    add("--exposure", metavar="COL", help="the time or size over which each count was made")
    add("--weight", metavar="COL", help="how many times each row counts")
    add("--log-target", action="store_true", help="fit the target's logarithm: errors are relative")
    add("--group", metavar="COL", help="a column that marks rows to be held out together")
    add("--time", metavar="COL", help="each row's date, if you will predict later rows")
    add("--category", metavar="COL", action="append", default=[], help="read a column as labels")
    add_file_arguments(parser)


def open_file(arguments: argparse.Namespace) -> FileTable:
    options = ReadOptions(
        sheet=arguments.sheet,
        header_row=arguments.header_row,
        decimal=arguments.decimal,
        date_format=arguments.date_format,
        encoding=arguments.encoding,
        missing=tuple(code.strip() for code in arguments.missing),
    )
    return open_table(arguments.file, options)


def stated_loss(arguments: argparse.Namespace) -> str:
    """The loss that the options ask for, unless they conflict."""
    loss: str = "poisson" if arguments.exposure and arguments.loss == "auto" else arguments.loss
    if arguments.classify and (loss != "auto" or arguments.log_target):
        raise InputError("--classify cannot go with --loss, --exposure or --log-target")
    if arguments.classify and len(arguments.target) > 1:
        raise InputError("--classify takes one --target: fit a model for each")
    if loss == "poisson" and arguments.log_target:
        raise InputError(
            "--log-target cannot go with the Poisson loss, which has its own logarithm"
        )
    return loss


def _row_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a row's number from 1, or 0 for no header")
    return int(text)
