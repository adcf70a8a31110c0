"""Azure accepts a property and does not apply it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from guards.model.facts import Facts
from guards.model.findings import Clean, Finding
from guards.model.snapshot import Read
from guards.model.values import Unknown, Value, is_plain, unwrap
from guards.rules.properties import paths
from guards.rules.properties.compiler_notes import compiler_notes
from guards.rules.properties.tables import Row, Table, markdown
from guards.rules.properties.writes import Write, quoted, writes
from guards.rules.rule import Options, Result, Rule, any_type
from guards.rules.wording import listed


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ignored(Row):
    path: str
    ignored: Literal["always", "once set", "sometimes"]
    """What can be predicted: all, only that an existing resource keeps its value, or nothing."""
    effect: str
    advice: str
    values: Sequence[Value] = ()
    """The values that the prediction holds for. With none, it holds for all."""
    unless: Sequence[str] = ()
    """Nothing is predicted if the template sets one of these paths too."""
    name: str = ""
    """The resource's own name, where one type has several, such as a site's `config`."""
    read_back: bool = True
    """A GET reports the property's real value."""


TABLE = Table("ignored", Ignored)


def check(facts: Facts, options: Options) -> Iterator[Result]:
    by_resource: dict[str, list[Result]] = defaultdict(list)
    for write in _writes(facts):
        by_resource[write.declared.key or str(id(write.declared))] += _results(write, facts)
    for results in by_resource.values():
        # A template can write a resource twice, and Azure then reports only the later value.
        is_settled = facts.phase == "written" and any(isinstance(result, Clean) for result in results)
        yield from (result for result in results if isinstance(result, Clean) or not is_settled)
    yield from compiler_notes(RULE.id, facts)


def reads(facts: Facts, options: Options) -> Iterator[Read]:
    for write in _writes(facts):
        rows = [row for row in _rows(write) if row.read_back]
        if facts.phase != "written":
            rows = [row for row in rows if write.exists is not False and _may_be_ignored(write, row)]
        if rows and write.declared.id:
            yield Read.resource(write.declared.id)


def _writes(facts: Facts) -> Iterator[Write]:
    return (w for w in writes(facts, TABLE.lists) if facts.phase != "written" or w.declared.key in facts.written)


def _rows(write: Write) -> list[Ignored]:
    """Those whose property the template sets."""
    return [
        row
        for row in TABLE.rows(write.declared.type)
        if row.holds_for(write.declared.api_version) and row.name in ("", write.name.lower()) and _asked(write, row)
    ]


def _asked(write: Write, row: Ignored) -> list[Value]:
    return [value for value in paths.values_at(write.declared, row.path) if not paths.is_empty(value)]


def _results(write: Write, facts: Facts) -> Iterator[Result]:
    written = facts.phase == "written"
    verdicts = [(row, _is_ignored(write, row, written)) for row in _rows(write)]
    if ignored := [row for row, verdict in verdicts if verdict]:
        doubt = None if written else write.doubt
        yield write.not_checked(doubt) if doubt else _finding(write, ignored, written)
    elif all(verdict is False for _, verdict in verdicts):
        yield Clean(write.declared.label)
    elif written:
        yield write.not_checked("what was asked for, or what Azure made of it, is unknown")


def _is_ignored(write: Write, row: Ignored, written: bool) -> bool | None:
    """None where it can be neither predicted nor seen."""
    if not row.read_back:
        return _may_be_ignored(write, row)
    differs = _live_differs(write, row)
    if written or differs is False:
        return differs
    is_predictable = row.ignored == "always" or differs
    return True if is_predictable and _may_be_ignored(write, row) else None


def _may_be_ignored(write: Write, row: Ignored) -> bool | None:
    others = (unwrap(paths.at(write.declared, path)) for path in row.unless)
    if row.ignored == "sometimes" or any(other is not False and not paths.is_unset(other) for other in others):
        return False
    known = [value for value in _asked(write, row) if not isinstance(value, Unknown)]
    if not known:
        return None
    return not row.values or any(paths.same(one, value) for one in row.values for value in known)


def _live_differs(write: Write, row: Ignored) -> bool | None:
    if not write.body or paths.normal(write.body.get("properties", "provisioningState") or "succeeded") != "succeeded":
        return None
    reported = _reported(write, row)
    asked = _asked(write, row)
    # A list that lacks an entry shows that it is missing. A lone value may be left out at this API version.
    if not (reported or "[" in row.path) or any(isinstance(value, Unknown) for value in asked):
        return None
    return not all(any(paths.same(value, theirs) for theirs in reported) for value in asked)


def _reported(write: Write, row: Ignored) -> list[Value]:
    return [value for value in paths.values_at(write.body.body, row.path) if value is not None] if write.body else []


def _finding(write: Write, rows: Sequence[Ignored], written: bool) -> Finding:
    sentences = [_sentence(write, row, written and row.read_back) for row in rows]
    return Finding(
        RULE.id,
        "warning",
        write.declared.label,
        " ".join(dict.fromkeys([*sentences, *(row.effect for row in rows)])),
        " ".join(dict.fromkeys(row.advice for row in rows)),
        place=write.declared.place,
        paths=tuple(paths.dotted(row.path) for row in rows),
    )


def _sentence(write: Write, row: Ignored, was_read_back: bool) -> str:
    path, asked = paths.dotted(row.path), _asked(write, row)
    # Values stay out of a prediction: one of the rows is for app settings.
    if not (was_read_back and is_plain(asked)):
        return f"Azure accepts {path} on {write.name}, and does not apply it."
    reported = listed(map(quoted, _reported(write, row))) or "none"
    return f"The deployment set {path} of {write.name} to {listed(map(quoted, asked))}, but Azure reports {reported}."


def _tables() -> str:
    rows = (
        (
            row.type + (row.name and f" ({row.name})"),
            f"`{paths.dotted(row.path)}`" + "".join(f" = `{quoted(value)}`" for value in row.values),
            ", ".join(filter(None, (row.ignored, row.versions))),
            "yes" if row.read_back else "no",
            row.effect,
            row.citation,
        )
        for row in TABLE
    )
    return markdown(("type", "property", "ignored", "read back", "effect", "evidence"), rows)


RULE = Rule(
    id="property-ignored",
    title="Azure accepts a property and then ignores or overrides it",
    explanation="""\
The deployment succeeds, and the resource is not what the template says. Before a write, the rule predicts this from
the table below, and stays quiet if the live resource already has the value. A row marked "once set" is predicted only
for a resource that exists with another value, and one marked "sometimes" is never predicted.

After a write, the function reads the resource back and compares each property that is marked so with what the
deployment asked for, whatever the value. If they agree, an earlier finding is closed.

For a Bicep file, the compiler's warning that the API version has no such property (BCP037 or BCP089) is shown too.
Azure usually drops such a property, but Bicep's types are sometimes behind the service.""",
    severity="A warning; Bicep's own warning is a note. It never cancels.",
    fix="Use the property that the finding names instead, or remove the one that is ignored.",
    check=check,
    reads=reads,
    phases={"planned": any_type, "scanned": TABLE.lists, "running": TABLE.lists, "written": TABLE.lists},
    tables=_tables,
)
