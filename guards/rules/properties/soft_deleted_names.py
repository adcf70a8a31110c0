"""Names that a soft-deleted resource holds until it is recovered or purged."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from guards.model import ids
from guards.model.facts import Facts, once_per_facts
from guards.model.findings import Snippet
from guards.model.snapshot import Read, Resource, parse_time
from guards.model.values import Unknown, Value, unwrap
from guards.rules.properties import paths
from guards.rules.properties.tables import Row, Table, markdown
from guards.rules.properties.writes import Conflict, Write, quoted, region
from guards.rules.snippets import subscription_flag


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SoftDeleted(Row):
    listing: str
    """The type of the deleted ones, in the same namespace."""
    api_version: str
    restore: Mapping[str, Value]
    """The property with which a template recovers one."""
    purge: str
    """A command, with `{name}`, `{group}` and `{location}`."""
    recover: str = ""
    original_id: str = ""
    """The property of a deleted one that has its old ID, unless its own ID names the group."""
    global_name: str = ""
    """The property that is unique across groups, where the resource's name is not."""

    @property
    def listed_type(self) -> str:
        return f"{self.type.partition('/')[0]}/{self.listing}".lower()

    @property
    def restore_setting(self) -> str:
        return ", ".join(f"properties.{name} to {quoted(value)}" for name, value in self.restore.items())


TABLE = Table("soft_deleted", SoftDeleted)


def listing(write: Write) -> Read | None:
    row = TABLE.rows(write.declared.type)[0]
    subscription = ids.subscription_of(write.declared.label)
    return Read.of_type(subscription, row.listed_type, row.api_version) if subscription and not write.exists else None


def conflict(write: Write, facts: Facts) -> Conflict | Unknown | None:
    if write.exists or write.declared.id is None:
        return None
    row = TABLE.rows(write.declared.type)[0]
    holder = next((d for d in _unpurged(facts).get(row.listed_type, ()) if _holds_name(d, write, row)), None)
    if holder is None:
        return None
    restores = [paths.same(write.declared.get("properties", name), value) for name, value in row.restore.items()]
    if None in restores:
        return Unknown("whether the template recovers the deleted one is unknown")
    return None if all(restores) else _conflict(holder, write, row)


def as_markdown() -> str:
    rows = ((row.type, f"`{row.listing}`", row.restore_setting, row.citation) for row in TABLE)
    return markdown(("type", "deleted ones are listed as", "a template recovers one by setting", "evidence"), rows)


@once_per_facts
def _unpurged(facts: Facts) -> dict[str, list[Resource]]:
    found = defaultdict(list)
    for resource in facts.snapshot.resources:
        if ids.group_of(resource.id) is None:
            purged_at = parse_time(_property(resource, "scheduledPurgeDate"))
            if purged_at is None or purged_at > facts.now:
                found[ids.listed_type_of(resource.id)].append(resource)
    return found


def _holds_name(deleted: Resource, write: Write, row: SoftDeleted) -> bool:
    if not row.global_name:
        return ids.same(deleted.name, write.name)
    ours = unwrap(write.declared.get("properties", row.global_name))
    shares_global_name = isinstance(ours, str) and ours != "" and ids.same(ours, _property(deleted, row.global_name))
    return shares_global_name or _was_here(deleted, write, row)


def _was_here(deleted: Resource, write: Write, row: SoftDeleted) -> bool:
    group = f"{ids.subscription_of(deleted.id)}/resourceGroups/{_group(deleted, row)}"
    return ids.same(deleted.name, write.name) and ids.same(group, ids.group_of(write.declared.label))


def _conflict(deleted: Resource, write: Write, row: SoftDeleted) -> Conflict:
    location, group = region(_segment(deleted.id, "locations")), _group(deleted, row)
    purged_at = parse_time(_property(deleted, "scheduledPurgeDate"))
    by_name = ids.same(deleted.name, write.name) and (not row.global_name or _was_here(deleted, write, row))
    held = "name" if by_name else f"properties.{row.global_name}"
    message = (
        f"The deployment will fail to create {write.name}: {deleted.name} was soft-deleted"
        f"{group and f' from {group}'} in {location}, and holds its {held}"
        f"{f' until {purged_at:%Y-%m-%d}' if purged_at else ''}."
    )
    values = {"name": deleted.name, "group": group, "location": location}
    purge, recover = (_command(text, values, deleted.id) for text in (row.purge, row.recover))
    wanted = unwrap(write.declared.get("location"))
    # It comes back in its old group and region, which helps only if the template puts it there.
    fits = (_was_here(deleted, write, row) or not group) and (not isinstance(wanted, str) or region(wanted) == location)
    can_purge = not any(_property(deleted, name) for name in ("purgeProtectionEnabled", "enablePurgeProtection"))
    if fits and row.recover:
        advice = "To keep its contents, recover it with this command; its group must exist."
        other = f"To destroy it for good instead: {purge}" if can_purge else "Purge protection forbids a purge."
        return Conflict(message, f"{advice} {other}", Snippet("shell", recover), (held,))
    if not can_purge:
        advice = "Choose another name: purge protection forbids a purge, and it can be recovered only where it was."
        return Conflict(message, advice, None, (held,))
    keep = f"To recover it, set {row.restore_setting} for one deployment" if fits else "Choose another name"
    return Conflict(message, f"{keep}. Or purge it, which destroys it for good.", Snippet("shell", purge), (held,))


def _command(text: str, values: Mapping[str, str], resource_id: str) -> str:
    return shlex.join([*(word.format_map(values) for word in text.split()), *subscription_flag(resource_id)])


def _group(deleted: Resource, row: SoftDeleted) -> str:
    return _segment(str(_property(deleted, row.original_id)) if row.original_id else deleted.id, "resourcegroups")


def _segment(resource_id: str, kind: str) -> str:
    parts = resource_id.split("/")
    return next((name for key, name in zip(parts[1::2], parts[2::2], strict=False) if key.lower() == kind), "")


def _property(deleted: Resource, name: str) -> Value:
    """Some `az` commands print properties at the top level."""
    return deleted.get("properties", name) or deleted.get(name)
