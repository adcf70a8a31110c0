"""A run: one attempt of one root deployment or deployment stack. Each kind says what it deletes."""

from dataclasses import dataclass

from guards.model import ids
from guards.model.deployment import Deployment
from guards.model.inventory import Inventory
from guards.model.snapshot import Resource, Snapshot
from guards.model.stack import Stack


@dataclass(frozen=True, slots=True)
class Run:
    """An incremental deployment, which deletes nothing."""

    deployment: Deployment

    @property
    def deletes(self) -> bool:
        return False

    def deletions(self, snapshot: Snapshot, inventory: Inventory) -> list[Resource]:
        """What it sets out to delete, unless an unknown part of its template declares it."""
        return []


class CompleteRun(Run):
    """A complete-mode deployment, which deletes the rest of its group."""

    __slots__ = ()

    @property
    def deletes(self) -> bool:
        return self.deployment.group is not None

    def deletions(self, snapshot: Snapshot, inventory: Inventory) -> list[Resource]:
        group = ids.key(self.deployment.group or "")
        prefix = "" if "{" in group else f"{group}/"
        return [r for r in snapshot.resources if r.key not in inventory.certain and f"{r.key}/".startswith(prefix)]


@dataclass(frozen=True, slots=True)
class StackRun(Run):
    """A stack's update or deletion, which deletes or detaches what the stack stops managing."""

    stack: Stack
    """With this run's `actionOnUnmanage`."""
    managed: tuple[str, ...] | None
    """What the stack managed before this run; None if that is unknown."""
    is_delete: bool = False
    """The stack itself is being deleted. That runs no deployment, so `deployment` has the stack's own ID."""

    @property
    def deletes(self) -> bool:
        return bool(self.stack.deletes)

    def deletions(self, snapshot: Snapshot, inventory: Inventory) -> list[Resource]:
        dropped = (i for i in self.managed or () if ids.key(i) not in inventory.certain)
        return [snapshot.get(i) or Resource(i) for i in dropped if self.stack.would_delete(i)]


def run_of(deployment: Deployment) -> Run:
    """For a deployment that is not a stack's."""
    return CompleteRun(deployment) if deployment.complete else Run(deployment)
