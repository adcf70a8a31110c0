"""Events a second at one, two and four workers, and a worker's memory. Exits with 1 if a target is missed.

PYTHONPATH=. python benchmarks/throughput.py [--events N]
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from _event_path import ARM_LATENCY, Rig, cpu_seconds, peak_mib, rig, show, sizes, verdict

from guards.model import names
from tests.faults.costs import start_large_run
from tests.rig.arm import GROUP
from tests.rig.arm.bucket import READS, ReadBucket
from tests.rig.arm.estate import Run
from tests.rig.arm.events import event
from tests.rig.pump import Pump
from tests.rig.worker import Worker

MOST_MIB = 200
EVENTS_A_RUN = 100
CALLS_AT_ONCE = 4
STAND_BACK = 3


def start_runs(parts: Rig, label: str, count: int) -> tuple[list[Run], list[object]]:
    runs, events = [], []
    for number in range(count):
        group = f"{GROUP}-{label}-{number}"
        runs.append(start_large_run(parts.arm.estate, group)[0])
        written = [resource["id"] for resource in parts.arm.estate.under(group)][:EVENTS_A_RUN]
        events += [event(resource_id, correlation_id=runs[-1].correlation_id) for resource_id in written]
    random.Random(0).shuffle(events)
    return runs, events


def handle(pumps: list[Pump], runs: list[Run], events: list[object]) -> float:
    """The seconds until each event has been handled."""

    def send(number: int) -> None:
        pumps[number % len(pumps)].worker.event(names.EVENT_FUNCTION, events[number])

    def tries() -> int:
        return sum('"kind":"check-scope"' in body for pump in pumps for _, body, _ in pump.invocations)

    started, idle, known = time.monotonic(), 0, 0
    with ThreadPoolExecutor(CALLS_AT_ONCE * len(pumps)) as pool:
        list(pool.map(send, range(len(events))))
        while True:
            list(pool.map(lambda pump: pump.drain(timeout=600), pumps))
            if tries() == known:
                break
            seconds, known = time.monotonic() - started - idle, tries()
            # A check that was put off comes round. Its work counts, but not this wait.
            time.sleep(STAND_BACK)
            idle += STAND_BACK
    if any(run.active for run in runs):
        sys.exit(f"a run was not cancelled:\n{pumps[0].worker.log[-2000:]}")
    return seconds


def measure(parts: Rig, count: int, events: int) -> tuple[object, ...]:
    parts.azurite.empty()
    parts.arm.reset()
    parts.arm.latency, parts.arm.reads = ARM_LATENCY, ReadBucket()
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(parts.settings)) for _ in range(count)]
        pumps = [Pump(worker, parts.azurite.connection_string) for worker in workers]
        for number, pump in enumerate(pumps):
            runs, batch = start_runs(parts, f"warm{number}", 1)
            handle([pump], runs, batch[:5])
        runs, batch = start_runs(parts, "timed", max(1, events // EVENTS_A_RUN))
        before = sum(map(cpu_seconds, workers))
        seconds = handle(pumps, runs, batch)
        cpu, mib = sum(map(cpu_seconds, workers)) - before, max(map(peak_mib, workers))
    used = READS - parts.arm.reads.fewest
    return (
        count,
        f"{len(batch) / seconds:.0f}",
        f"{1000 * cpu / len(batch):.1f}",
        f"{used}: {verdict(used <= READS)}",
        f"{mib:.0f}: {verdict(mib < MOST_MIB)}",
    )


def main() -> int:
    events = sizes(__doc__, events=2000).events
    with rig() as parts:
        rows = [measure(parts, count, events) for count in (1, 2, 4)]
    method = (
        f"{events:,} shuffled events, {EVENTS_A_RUN} from each run of a 200-resource template, all of which are "
        "cancelled. They enter by the Event Grid trigger, in Microsoft's worker. "
        f"ARM answers in {1000 * ARM_LATENCY:.0f} ms. Azurite, the fake and the stand-in host share the same cores."
    )
    reads, memory = f"most of ARM's {READS} reads in use", f"peak MiB, under {MOST_MIB}"
    return show(method, ("workers", "events a second", "workers' CPU ms an event", reads, memory), rows)


if __name__ == "__main__":
    sys.exit(main())
