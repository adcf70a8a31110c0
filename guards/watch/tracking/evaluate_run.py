"""Decides what one root deployment needs now: a first evaluation, another check, its last, or nothing."""

from collections.abc import Callable
from datetime import timedelta

from guards.model import ids
from guards.model.deployment import Deployment
from guards.runs import deployment as deployments
from guards.runtime.parallel import in_parallel
from guards.watch.guard import Guard
from guards.watch.jobs import RetryEvaluation
from guards.watch.store.rows import Attempt, Evaluation
from guards.watch.tracking import deployment_index
from guards.watch.tracking.end_of_run import evaluate_ended, needs_sources
from guards.watch.tracking.sources import Sources, read_sources
from guards.watch.tracking.tracked_run import Cause, TrackedRun
from guards.watch.tracking.while_running import evaluate_running

_LEASE = timedelta(seconds=30)
# Seconds to each further try after a read has failed. Where ARM only had nothing to give yet, the first three do.
_PAUSES = (2, 4, 10, 60, 600, 3600)
_ROUNDS_IF_PARTIAL = 3
_MOST_MODULES_POLLED = 20
# Events add to these while an evaluation is under way.
_FROM_EVENTS = ("written", "refused", "caller", "saved_at", "claimed_until")


def evaluate_run(
    guard: Guard, attempt: Attempt, deployment: Deployment, cause: Cause, read: Callable[[], Sources] | None = None
) -> Evaluation:
    """Only the first evaluation is claimed, so that a burst of events leads to one export. Later ones may overlap."""
    with guard.records.claim(Evaluation, attempt.key, _LEASE, lambda known: not known.status) as first:
        if first:
            sources = read() if read else read_sources(guard, deployment)
            _evaluate(guard, TrackedRun(attempt, deployment, first, cause), sources)
            if attempt.may_delete and deployment.group:
                deployment_index.share(guard, attempt)
            return first
    run = TrackedRun(attempt, deployment, Evaluation(), cause)

    def note_events(known: Evaluation) -> Evaluation:
        run.note_events(known)
        return known

    run.known = guard.records.update(Evaluation, attempt.key, note_events)
    if _is_due(run):
        _evaluate(guard, run, read_sources(guard, deployment) if _needs_sources(guard, run) else None)
        guard.records.update(Evaluation, attempt.key, lambda stored: _save(run.known, stored))
    elif deployment.ended and attempt.ended_at is None:
        deployment_index.mark_ended(guard, attempt, deployment.updated_at or guard.clock(), cause.scope)
    return run.known


def _is_due(run: TrackedRun) -> bool:
    known, cause = run.known, run.cause
    if run.deployment.ended:
        return known.deployment.running or cause.round is not None
    # A stale listing can show a run that has ended since.
    if known.deployment.ended or (run.attempt.ended_at and not cause.retries_cancel):
        return False
    is_stale = known.evaluated_at is None or known.evaluated_at <= cause.at
    has_newcomer = any(e.verb == "write" and ids.key(e.resource_id) not in known.certain for e in cause.events)
    return cause.round is not None or (cause.recheck and known.run().deletes and (is_stale or has_newcomer))


def _needs_sources(guard: Guard, run: TrackedRun) -> bool:
    if run.cause.round is not None:
        return True
    if run.deployment.ended:
        return needs_sources(guard, run)
    modules = run.known.unread_modules[:_MOST_MODULES_POLLED]
    return any(in_parallel(lambda module: deployments.started_module(guard.azure, run.deployment, module), modules))


def _evaluate(guard: Guard, run: TrackedRun, sources: Sources | None) -> None:
    known, deployment, cause = run.known, run.deployment, run.cause
    began_at = sources.read_at if sources else guard.clock()
    if sources:
        sources.store_in(known, deployment)
    run.note_events(known)
    failures = (evaluate_running if deployment.running else evaluate_ended)(guard, run, sources)
    is_partial = sources is not None and sources.is_partial and deployment.running
    next_round = 0 if cause.round is None else cause.round + 1
    if next_round < (len(_PAUSES) if failures else _ROUNDS_IF_PARTIAL * is_partial) and not cause.retries_cancel:
        job = RetryEvaluation(deployment_id=deployment.id, correlation_id=deployment.correlation_id, round=next_round)
        guard.enqueue(job, _PAUSES[next_round])
    if deployment.ended:
        deployment_index.mark_ended(guard, run.attempt, deployment.updated_at or guard.clock(), cause.scope)
    known.deployment_id, known.correlation_id = deployment.id, deployment.correlation_id
    known.complete, known.types = deployment.complete, sorted(deployment.types)
    known.started_at, known.updated_at = deployment.started_at, deployment.updated_at
    # Last, since it marks the evaluation as done.
    known.evaluated_at, known.status = began_at, deployment.status


def _save(known: Evaluation, stored: Evaluation) -> None:
    if known.deployment.ended or not stored.deployment.ended:
        vars(stored).update({name: value for name, value in vars(known).items() if name not in _FROM_EVENTS})
