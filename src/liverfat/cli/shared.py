"""How every command is declared, and prints its result."""

import argparse
from collections.abc import Callable, Sequence
from typing import TypeAlias

Arguments = argparse.Namespace
Handler = Callable[[Arguments], None]
Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
JSON_HELP = "print the result as JSON"


def declare(subparsers: Subparsers, handler: Handler) -> argparse.ArgumentParser:
    """A command with the name and the description of its function."""
    summary = handler.__doc__
    parser = subparsers.add_parser(handler.__name__, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser


def print_json(result: object) -> None:
    from liverfat.core.versioned import to_json

    print(to_json(result).decode(), end="")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
