"""Tells the root deployments of a listing from the nested ones, which ARM does not, and evaluates each root."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from guards.model import ids
from guards.model.deployment import Deployment
from guards.model.errors import GuardError
from guards.model.inventory import Inventory
from guards.runs.deployment import may_be_nested, roots_first
from guards.runtime.parallel import both, in_background
from guards.watch.guard import Guard
from guards.watch.store.records import Busy
from guards.watch.store.rows import Attempt, Evaluation
from guards.watch.tracking import deployment_index
from guards.watch.tracking.evaluate_run import evaluate_run
from guards.watch.tracking.sources import Sources, read_sources
from guards.watch.tracking.tracked_run import Cause

_MOST_ENDED_ROOTS = 5


def evaluate_roots(guard: Guard, deployments: Sequence[Deployment], cause: Cause) -> list[Evaluation]:
    """One root's failure is raised only after the others have had their turn."""
    roots = _Roots(guard, cause)
    for deployment in roots_first(deployments):
        roots.consider(deployment)
    if roots.failure:
        raise roots.failure
    return roots.evaluated


class _Roots:
    def __init__(self, guard: Guard, cause: Cause) -> None:
        self.evaluated: list[Evaluation] = []
        self.failure: GuardError | Busy | None = None
        self._guard, self._cause = guard, cause
        self._attempts: list[Attempt] | None = None
        self._parents: dict[str, tuple[Deployment, Inventory]] = {}
        self._above: list[Deployment] | None = None
        self._ended: Counter[str] = Counter()

    def consider(self, deployment: Deployment) -> None:
        try:
            sources = None
            if not (deployment.complete or self._is_known(deployment)):
                if self._is_nested(deployment):
                    return
                sources = self._look_above(deployment)
                if self._is_nested(deployment):
                    return
            self._ended[deployment.correlation_id] += deployment.ended
            if deployment.running or self._ended[deployment.correlation_id] <= _MOST_ENDED_ROOTS:
                self._evaluate(deployment, sources)
        except (GuardError, Busy) as error:
            self.failure = self.failure or error

    def _evaluate(self, deployment: Deployment, sources: Sources | None) -> None:
        key = ids.key(deployment.id)
        # Should it fail, its modules must not be taken for roots.
        self._parents[key] = deployment, Inventory(unseen="not evaluated")
        guard, indexed = self._guard, self._cause.indexed
        is_new = indexed is not None and not any(attempt.is_recorded_by(deployment) for attempt in indexed)
        with ExitStack() as stack:
            read = (lambda: sources) if sources else None
            if deployment.complete and is_new:
                # It is sure to need them, and a cancel may be waiting: ARM answers while its rows are written.
                read = stack.enter_context(in_background(partial(read_sources, guard, deployment)))
            attempt = deployment_index.register(guard, deployment, self._cause.scope)
            known = evaluate_run(guard, attempt, deployment, self._cause, read)
        self._parents[key] = deployment, known.inventory
        self.evaluated.append(known)

    def _known_attempts(self) -> list[Attempt]:
        if self._attempts is None:
            self._attempts = deployment_index.attempts_around(self._guard, self._cause.scope)
        return self._attempts

    def _is_known(self, deployment: Deployment) -> bool:
        return any(attempt.is_recorded_by(deployment) for attempt in self._known_attempts())

    def _is_nested(self, deployment: Deployment) -> bool:
        for attempt in self._known_attempts():
            is_related = attempt.correlation_id == deployment.correlation_id and attempt.key not in self._parents
            if is_related and attempt.was_running(deployment.started_at or self._cause.at):
                known = self._guard.records.get(Evaluation, attempt.key)
                root = replace(known.deployment, status="succeeded", updated_at=attempt.ended_at)
                self._parents[attempt.key] = root, known.inventory
        answers = [
            own.declares(deployment.id) for root, own in self._parents.values() if may_be_nested(deployment, root)
        ]
        return True in answers or (None in answers and not Attempt.of(deployment).may_delete)

    def _look_above(self, deployment: Deployment) -> Sources | None:
        """It may be a module of a deployment to the subscription, which is then the one to evaluate and cancel."""
        guard, sources = self._guard, None
        is_validated = any(e.verb == "validate" and ids.same(e.resource_id, deployment.id) for e in self._cause.events)
        if deployment.group is None or is_validated or Attempt.of(deployment).may_delete:
            return None
        if self._above is None:
            self._above, sources = both(
                lambda: guard.azure.deployments(ids.subscription_of(deployment.id) or "", running_only=True),
                lambda: read_sources(guard, deployment),
            )
        for parent in roots_first([other for other in self._above if may_be_nested(deployment, other)]):
            if ids.key(parent.id) not in self._parents:
                self.consider(parent)
        return sources
