"""The settings that a redeploy is known to erase or revert. The rows are in `overwritten/`, a file a namespace."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from guards.rules.properties import paths, tables


class Child(NamedTuple):
    """A child resource that declares its parent's setting."""

    type: str
    """The last segment of its type."""
    name: str = ""
    """Only the child of this name."""
    path: str = ""
    """Where its body has the setting. With none, the child is itself one entry of the row's first list."""
    adds: bool = False
    """It adds to the list and removes nothing."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OverwriteRow(tables.Row):
    path: str
    """To one value, to a list (`routes[name]`), or to an object whose keys are the entries (`tags.*`)."""
    noun: str
    severity: Literal["error", "warning"]
    fix: str = ""
    """A better cure than declaring the live value, if there is one."""
    omitted: Literal["erased", "kept", "unsettled"] = "erased"
    """What a write does that leaves the path out altogether."""
    kept_since: str = ""
    """From this API version on, an omitted path is kept."""
    kept_if_empty: bool = False
    only_with: str = ""
    """The row holds only for a write that sets this path."""
    unless: Mapping[str, object] = field(default_factory=dict)
    """The row does not hold where the template or the live resource has any of these values."""
    comma_separated: bool = False
    reverts: Sequence[str] = ()
    """The values that an unchanged template sets back, as paths within an entry. `""` is the value itself."""
    as_list: Mapping[str, str] = field(default_factory=dict)
    """Of `reverts`: a single value's path, with that of the list which takes its place when there are several."""
    ignore: Sequence[str] = ()
    """Globs for entries and values whose loss means nothing, such as a default."""
    live_resource: str = ""
    """The child that Azure reports the setting in, such as `config/appsettings`."""
    live_path: str = ""
    secret_member: str = ""
    """The values are secrets, which a list's entry holds under this name. Only the gate reads them."""
    read_only: Sequence[str] = ()
    """Members of the live value that a template cannot set."""
    together_with: Sequence[str] = ()
    """Paths whose live values the fix needs too."""
    children: Sequence[Child] = ()
    always_error: bool = False
    """An error even where no previous run is known."""
    fails_with: str = ""
    """The error that Azure gives instead if the entry is in use."""

    @property
    def property_path(self) -> str:
        return without_lists(self.path)


def without_lists(path: str) -> str:
    return paths.dotted(path).removesuffix(".*")


def _row(*, like: str = "", **fields: Any) -> OverwriteRow:
    fields = (_shared()[like] if like else {}) | fields
    children = [Child(**child) for child in fields.pop("children", ())]
    return OverwriteRow(children=children, **fields)


@cache
def _shared() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("overwritten_shared.toml").read_text("utf-8"))


TABLE = tables.Table("overwritten", _row)


def concerns(resource_type: str) -> bool:
    return TABLE.lists(resource_type) or bool(parent_rows(resource_type))


def parent_rows(resource_type: str) -> list[tuple[OverwriteRow, Child]]:
    """The rows of the parent's type whose setting a resource of this type can declare."""
    parent, _, own = resource_type.lower().rpartition("/")
    return [(row, child) for row in TABLE.rows(parent) for child in row.children if child.type.lower() == own]


def as_markdown() -> str:
    return tables.markdown(("type", "path", "lost when", "severity", "evidence"), map(_cells, TABLE))


def _cells(row: OverwriteRow) -> tuple[str, ...]:
    omitted = {"erased": "left out", "kept": "", "unsettled": "left out (a warning at most)"}[row.omitted]
    causes = (
        "given without an entry" if row.path.endswith(("]", "*")) or row.comma_separated else "",
        f"{omitted} before {row.kept_since}" if row.kept_since else omitted,
        "reverted" if row.reverts else "",
    )
    when = "; ".join(filter(None, causes)) + (f" ({row.versions})" if row.versions else "")
    return row.type, f"`{row.path}`", when, row.severity, row.citation
