"""Flags that several commands share."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path

from guards.cli import console
from guards.inputs.urls import refuse_url
from guards.model.errors import InputError
from guards.model.findings import Place, Report
from guards.report import FORMATS, render


def user_path(text: str) -> Path:
    """Expands `~`, which a shell leaves alone in `--flag=~/file`."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty (is a variable unset?)")
    try:
        refuse_url(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return Path(text).expanduser() if text.startswith(("~/", "~\\")) else Path(text)


def add_format(parser: argparse.ArgumentParser, formats: Iterable[str] = FORMATS) -> None:
    parser.add_argument("--format", choices=list(formats), default="text", type=str.lower, help="default: text")


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=user_path, metavar="FILE", help="the policy (default: azguard.toml in the working folder)"
    )


def show_report(report: Report, format_name: str, source_lines: Mapping[Place, str] | None = None) -> None:
    """Prints the report in the format that `--format` named."""
    console.show(render(report, format_name, console.view()._replace(source_lines=source_lines or {})))
