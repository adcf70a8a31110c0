"""A write changes something that Azure fixed when it created the resource."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from guards.model import ids
from guards.model.facts import Facts, once_per_facts
from guards.model.findings import Clean, Finding, Snippet
from guards.model.snapshot import Read
from guards.model.values import Unknown, Value, is_plain, unwrap
from guards.rules.properties import paths
from guards.rules.properties.tables import Row, Table, markdown
from guards.rules.properties.writes import NO_BODY, Write, quoted, region, writes
from guards.rules.rule import Options, Result, Rule, any_type, clean_after_success
from guards.rules.snippets import properties_snippet

# In any other mode the resource is a copy or a restore, and has its source's values whatever the template says.
_OWN_VALUES = ("default", "create", "update")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Immutable(Row):
    """With none of `one_way`, `within` and `only_grows`, every change is refused."""

    path: str
    default: Value = None
    """The live value where Azure reports none. Without it, setting the property for the first time is allowed."""
    one_way: Sequence[Value] = ()
    """It can move to a later one of these values, but not back."""
    within: Sequence[Sequence[Value]] = ()
    """It can change within one of these sets, but not from one to another."""
    only_grows: bool = False
    advice: str = "To get the new value, deploy a resource with another name and move to it."

    def refuses(self, pair: paths.Pair) -> bool | None:
        """None where an unknown decides it."""
        new, old = unwrap(pair.declared), pair.live
        if _asks_nothing(new) or (_asks_nothing(old) and self.default is None):
            return False
        is_same = paths.same(new, old)
        if is_same is not False:
            return None if is_same is None else False
        if self.only_grows:
            return str(new).isdecimal() and isinstance(old, int) and int(new) < old
        if ranks := [[value] for value in self.one_way] or self.within:
            to, origin = _rank(new, ranks), _rank(old, ranks)
            return to is not None and origin is not None and (to < origin if self.one_way else to != origin)
        return True

    @property
    def limit(self) -> str:
        if self.one_way:
            return f"only moves from {' to '.join(map(quoted, self.one_way))}"
        if self.within:
            return f"cannot move between {' and '.join('/'.join(values) for values in self.within)}"
        return "can only grow" if self.only_grows else "is fixed at creation"


TABLE = Table("immutable", Immutable)
_LOCATION = Immutable(
    type="any top-level resource, and a group", path="location", evidence="reported", source="Azure/azure-cli#22242"
)
Change = tuple[Immutable, paths.Pair]


def check(facts: Facts, options: Options) -> Iterator[Result]:
    yield from clean_after_success(RULE.id, facts)
    for write, rows in _pending(facts):
        verdicts = [(row, pair, row.refuses(pair)) for row in rows for pair in _pairs(write, row)]
        changes = [*_moved(write), *((row, pair) for row, pair, refused in verdicts if refused)]
        if changes:
            yield write.not_checked(write.doubt) if write.doubt else _finding(write, changes, facts)
        elif rows and not write.body:
            # The engine gives the cause of a read that failed.
            if Read.resource(write.declared.label) not in facts.snapshot.failed:
                yield write.not_checked(NO_BODY)
        elif unknown := [paths.dotted(row.path) for row, _, refused in verdicts if refused is None]:
            yield write.not_checked(f"the value of {unknown[0]} is unknown")
        elif write.body:
            yield Clean(write.declared.label)


def reads(facts: Facts, options: Options) -> Iterator[Read]:
    for write, rows in _pending(facts):
        # A group's listing gives the location of what it holds, but nothing gives another group's.
        if write.declared.id and (rows or write.declared.type.lower() == ids.GROUP_TYPE):
            yield Read.resource(write.declared.id)


@once_per_facts
def _pending(facts: Facts) -> list[tuple[Write, list[Immutable]]]:
    """The writes to what may exist, apart from those that Azure has already accepted, each with its rows."""
    if facts.phase == "ended" and facts.deployment and facts.deployment.status != "failed":
        return []
    pending = (w for w in writes(facts, any_type) if w.exists is not False and w.declared.key not in facts.written)
    return [(write, _rows(write)) for write in pending]


def _rows(write: Write) -> list[Immutable]:
    """Those whose property the template sets."""
    declared = write.declared
    rows = [row for row in TABLE.rows(declared.type) if row.holds_for(declared.api_version)]
    mode = declared.get("properties", "createMode") if rows else None
    if not paths.is_unset(mode) and paths.normal(mode) not in _OWN_VALUES:
        return []
    return [row for row in rows if not all(map(_asks_nothing, paths.values_at(declared, row.path)))]


def _pairs(write: Write, row: Immutable) -> Iterator[paths.Pair]:
    for pair in paths.pairs(write.declared, write.body.body, row.path) if write.body else ():
        is_default = paths.is_unset(pair.live) and row.default is not None
        yield paths.Pair(pair.declared, row.default, pair.entries) if is_default else pair


def _moved(write: Write) -> Iterator[Change]:
    if not (write.live and _has_own_location(write.live.id)):
        return
    pair = paths.Pair(write.declared.get("location"), write.live.get("location"))
    regions = {region(side) for side in (unwrap(pair.declared), pair.live) if isinstance(side, str)}
    # A global service accepts any location, and reports `global`.
    if len(regions - {"", "global"}) == 2:
        yield _LOCATION, pair


def _has_own_location(resource_id: str) -> bool:
    """Children and extension resources often accept a location and ignore it."""
    kind = ids.type_of(resource_id)
    in_group = ids.same(ids.scope_of(resource_id), ids.group_of(resource_id))
    is_record = kind.startswith(("microsoft.authorization/", ids.DEPLOYMENT_TYPE))
    return kind == ids.GROUP_TYPE or (in_group and kind.count("/") == 1 and not is_record)


def _asks_nothing(value: Value) -> bool:
    """Azure takes 0 to mean its default."""
    return paths.is_empty(value) or (not isinstance(value, Unknown) and paths.normal(value) == "0")


def _rank(value: Value, ranks: Sequence[Sequence[Value]]) -> int | None:
    return next((n for n, values in enumerate(ranks) if any(paths.same(value, one) for one in values)), None)


def _finding(write: Write, changes: Sequence[Change], facts: Facts) -> Finding:
    return Finding(
        RULE.id,
        "error",
        write.declared.label,
        f"{write.name} already exists, and Azure refuses this change to it, often midway through the deployment. "
        + " ".join(map(_sentence, changes)),
        " ".join(dict.fromkeys(["Give the live value in the template.", *(row.advice for row, _ in changes)])),
        _live_values(changes, facts),
        write.declared.place,
        paths=tuple(dict.fromkeys(paths.dotted(row.path) for row, _ in changes)),
    )


def _sentence(change: Change) -> str:
    row, pair = change
    where = paths.dotted(row.path) + "".join(f" of {entry}" for entry in reversed(pair.entries))
    # Where a secure parameter gives the new value, it gave the live one too.
    live = quoted(pair.live) if is_plain(pair.declared) else "another"
    return f"{where} {row.limit}: the template gives {quoted(pair.declared)}, and Azure has {live}."


def _live_values(changes: Sequence[Change], facts: Facts) -> Snippet | None:
    body: dict[str, Any] = {}
    for row, pair in changes:
        if is_plain(pair.declared):
            *parents, leaf = paths.steps(row.path)
            holder, names = body, iter(pair.entries)
            for step in parents:
                if step.keys:
                    holder = _entry(holder.setdefault(step.name, []), step.keys[0], next(names))
                else:
                    holder = holder.setdefault(step.name, {})
            holder[leaf.name] = pair.live
    return properties_snippet(body, facts.expansion.language) if body and facts.expansion else None


def _entry(entries: list[dict[str, Any]], key: str, name: str) -> dict[str, Any]:
    if not any(entry[key] == name for entry in entries):
        entries.append({key: name})
    return next(entry for entry in entries if entry[key] == name)


def _tables() -> str:
    rows = ((row.type, f"`{paths.dotted(row.path)}`", row.limit, row.citation) for row in (_LOCATION, *TABLE))
    return markdown(("type", "property", "limit", "evidence"), rows)


RULE = Rule(
    id="immutable-property",
    title="A write changes a location, or a property that is fixed at creation or moves only one way",
    explanation="""\
What-if shows such a change as an ordinary update. Azure then refuses it, typically with `PropertyChangeNotAllowed`,
after the deployment has changed other resources. The rule compares the template with the live resource for each
property in the table below. It needs the live body (`--live`, or `az resource show` in `--state`); for a location, a
group's listing is enough.

It stays quiet for another spelling of the same value, for a property that the template omits or gives as empty or 0,
for most properties that are set for the first time, for a copy or a restore (`createMode`), and under
`@onlyIfNotExists`. An unknown value is listed as not checked.

A row that cites an SDK rests on Microsoft's API description, which says that the property cannot be updated. A provider
may ignore such a change where another would refuse it.""",
    severity="Always an error. It never cancels.",
    fix="Give the live value, which the finding shows. To get the new value, deploy a resource with another name.",
    check=check,
    reads=reads,
    phases={"planned": any_type, "scanned": any_type, "running": TABLE.lists, "ended": TABLE.lists},
    tables=_tables,
)
