"""Loads a property rule's table: a folder with one TOML file for each provider namespace, read only when needed.

`Microsoft.Network.toml` holds rows such as `[["virtualNetworks/subnets"]]`, named for the rest of the type.
"""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, Literal, TypeVar


# Each row is equal only to itself: many share a type and a source.
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Row:
    """What the rows of every table have. A rule's own row class adds its fields, and a TOML row's keys fill them."""

    type: str
    """In full, as Azure spells it."""
    evidence: Literal["documented", "recorded", "reported"]
    source: str
    """A URL, `owner/repo#N` for a GitHub issue, or the name of a recording."""
    since: str = ""
    """The first API version that it holds for."""
    before: str = ""
    """The first API version that it no longer holds for."""

    def holds_for(self, api_version: str | None) -> bool | None:
        """None if that depends on a version that is unknown."""
        if api_version is None:
            return None if self.since or self.before else True
        return self.since <= api_version and (not self.before or api_version < self.before)

    @property
    def versions(self) -> str:
        limits = (self.since and f"from {self.since}", self.before and f"before {self.before}")
        return ", ".join(filter(None, limits))

    @property
    def citation(self) -> str:
        """In Markdown."""
        repository, _, issue = self.source.partition("#")
        if self.source.startswith("https://"):
            return f"[{self.evidence}]({self.source})"
        if issue.isdigit():
            return f"[{self.evidence}](https://github.com/{repository}/issues/{issue})"
        return f"{self.evidence}: {self.source}"


R = TypeVar("R", bound=Row)


class Table(Generic[R]):
    def __init__(self, folder: str, row: Callable[..., R]) -> None:
        self._folder = Path(__file__).with_name(folder)
        self._row = row
        self._loaded: dict[str, dict[str, list[R]]] = {}

    def rows(self, resource_type: str) -> Sequence[R]:
        resource_type = resource_type.lower()
        return self._namespace(resource_type.partition("/")[0]).get(resource_type, ())

    def lists(self, resource_type: str) -> bool:
        """A filter for `Rule.phases`."""
        return bool(self.rows(resource_type))

    def __iter__(self) -> Iterator[R]:
        return (row for name in sorted(self._files) for rows in self._namespace(name).values() for row in rows)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return {file.stem.lower(): file for file in self._folder.glob("*.toml")}

    def _namespace(self, name: str) -> dict[str, list[R]]:
        if name not in self._files:
            return {}
        if name not in self._loaded:
            file = self._files[name]
            self._loaded[name] = {
                f"{name}/{kind.lower()}": [self._row(type=f"{file.stem}/{kind}", **row) for row in rows]
                for kind, rows in tomllib.loads(file.read_text("utf-8")).items()
            }
        return self._loaded[name]


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """For `Rule.tables`."""
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
