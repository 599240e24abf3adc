"""How every command is declared, and prints its result."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

Arguments = argparse.Namespace
Handler = Callable[[Arguments], None]
JSON_HELP = "print the result as JSON"


def declare(subparsers: Any, handler: Handler) -> argparse.ArgumentParser:
    """A command with the name and the description of its function."""
    parser: argparse.ArgumentParser = subparsers.add_parser(
        handler.__name__, help=handler.__doc__, description=handler.__doc__
    )
    parser.set_defaults(handler=handler)
    return parser


def print_json(result: object) -> None:
    from liverfat.core.versioned import to_json

    print(to_json(result).decode(), end="")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
