"""Compares a template's writes with a live resource and with the template's previous run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from guards.model.findings import Severity
from guards.model.values import Unknown, Value, unwrap
from guards.rules.properties import paths
from guards.rules.properties.overwrite_rows import OverwriteRow
from guards.rules.properties.overwrite_settings import (
    Key,
    Setting,
    Write,
    compared_values,
    contents_of,
    hash_of,
    name_of,
)


# No repr: the values can be app settings.
@dataclass(frozen=True, eq=False, repr=False)
class Overwrite:
    """A live setting that a write removes or changes, whoever meant it."""

    write: Write
    live: Setting
    live_body: Value
    changed: Mapping[str, Value] = field(default_factory=dict)
    """The live values that the write replaces, by their paths within the entry. Empty for a removal."""
    put_back: bool | None = False
    """Another resource of the template declares it again. None if one may."""
    unsettled: bool = False
    """The whole list is left out, which Azure may or may not keep."""

    @property
    def row(self) -> OverwriteRow:
        return self.write.row


def can_overwrite(write: Write) -> bool:
    """Whether the live resource is worth reading for it."""
    row, declared, contents = write.row, write.declared, write.contents
    if declared.only_if_not_exists or (write.child and write.child.adds):
        return False
    if row.holds_for(declared.api_version) is False or _is_excepted(row, declared):
        return False
    if row.only_with and paths.is_unset(paths.at(declared, row.only_with)):
        return False
    removes = any(_effect(write, holder) != "kept" for holder in contents.holders.values())
    return removes or bool(write.path and contents.unknowns) or bool(row.reverts and contents.settings)


def compare(row: OverwriteRow, writes: Sequence[Write], live_body: Value) -> Iterator[Overwrite | Unknown]:
    """`writes` are all that one resource gets for this row. An Unknown stands for a comparison that was skipped."""
    if _is_excepted(row, live_body):
        return
    live_path = row.live_path or row.path
    live = contents_of(row, live_body, live_path).settings
    by_holder: dict[Key, list[Setting]] = defaultdict(list)
    for setting in live.values():
        if not _is_ignored(row, setting):
            by_holder[setting.key[:-1]].append(setting)
    declared_anywhere = {key for write in writes for key in write.contents.settings}
    unknown_holders = {key for write in writes if write.child for key in write.contents.unknowns}
    for write in filter(can_overwrite, writes):
        ours = write.contents
        if doubt := _unknown_condition(write):
            yield from [doubt] if by_holder else []
            continue
        yield from (doubt for key, doubt in ours.unknowns.items() if by_holder and (not key or key in by_holder))
        for key in ours.settings.keys() & live.keys():
            theirs = compared_values(row, live_path, live[key])
            changed = _reverted(write, key, theirs)
            if changed and not any(_may_have_set(other, key, changed) for other in writes if other is not write):
                yield Overwrite(write, live[key], live_body, changed)
        for outer, holder in ours.holders.items():
            effect = _effect(write, holder)
            for setting in by_holder.get(outer, ()) if effect != "kept" and outer not in ours.unknowns else ():
                if ours.settings.keys().isdisjoint(_spellings(setting.key)):
                    otherwise = None if unknown_holders & {(), outer} else False
                    put_back = False if write.child else setting.key in declared_anywhere or otherwise
                    yield Overwrite(write, setting, live_body, put_back=put_back, unsettled=effect == "unsettled")


def severity_of(overwrite: Overwrite, previous: Mapping[str, str] | None) -> Severity | None:
    """None where the author means it. `previous` is what the previous run declared for this resource, if known."""
    row, write, key = overwrite.row, overwrite.write, overwrite.live.key
    if overwrite.changed:
        now = hash_of(write, write.contents.settings[key])
        return row.severity if now and previous and previous.get(name_of(row, key)) == now else None
    if not overwrite.put_back and previous and any(name_of(row, one) in previous for one in _spellings(key)):
        return None
    if overwrite.put_back is not False:
        return "error" if row.always_error else "note"
    is_known = previous is not None and name_of(row, None) not in previous
    return row.severity if (is_known or row.always_error) and not overwrite.unsettled else "warning"


def _spellings(live: Key) -> tuple[Key, ...]:
    """Azure turns a name into an ID."""
    *outer, own = live
    return (live, (*outer, own.rpartition("/")[2])) if own.startswith("/subscriptions/") else (live,)


def _reverted(write: Write, key: Key, live: Mapping[str, Value]) -> dict[str, Value]:
    ours = compared_values(write.row, write.path, write.contents.settings[key])
    changed = {inner: live[inner] for inner in ours if _differs(ours[inner], live[inner])}
    for one, several in write.row.as_list.items():
        # Azure refuses both forms together, so the fix empties the template's.
        if not paths.is_empty(ours[one]) and _differs([ours[one]], live[several]):
            changed |= {one: None, several: live[several]}
        elif not (paths.is_empty(ours[several]) or paths.is_empty(live[one])) and _differs(ours[several], [live[one]]):
            changed |= {several: None, one: live[one]}
    return changed


def _may_have_set(write: Write, key: Key, live: Mapping[str, Value]) -> bool:
    """A template can write a resource twice, as with a placeholder image and then the real one."""
    if key not in write.contents.settings or write.declared.only_if_not_exists:
        return False
    ours = compared_values(write.row, write.path, write.contents.settings[key])
    return all(paths.same(ours[inner], value) is not False for inner, value in live.items())


def _effect(write: Write, holder: Value) -> str:
    """What becomes of the live entries that this list, object or value lacks."""
    row = write.row
    if not paths.is_unset(holder):
        is_single = not (write.path.endswith(("]", "*")) or row.comma_separated)
        if paths.is_empty(holder):
            return "kept" if row.kept_if_empty and not write.child else "erased"
        return "kept" if is_single else "erased"
    if not row.kept_since:
        return row.omitted
    version = write.declared.api_version
    return "unsettled" if version is None else "kept" if version >= row.kept_since else row.omitted


def _is_excepted(row: OverwriteRow, body: Value) -> bool:
    return any(paths.same(paths.at(body, path), value) for path, value in row.unless.items())


def _unknown_condition(write: Write) -> Unknown | None:
    if write.row.holds_for(write.declared.api_version) is None:
        return Unknown("its API version is unknown")
    if write.declared.enabled is None:
        return Unknown("whether it is deployed is unknown")
    conditions = (unwrap(paths.at(write.declared, path)) for path in (*write.row.unless, write.row.only_with) if path)
    return next((value for value in conditions if isinstance(value, Unknown)), None)


def _is_ignored(row: OverwriteRow, setting: Setting) -> bool:
    return any(fnmatchcase(setting.key[-1] or paths.normal(setting.value), glob.lower()) for glob in row.ignore)


def _differs(declared: Value, live: Value) -> bool:
    return not (paths.is_unset(declared) or paths.is_empty(live)) and paths.same(declared, live) is False
