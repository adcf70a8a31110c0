"""This tree against release 41874ac, in turn and with the same tools. Exits with 1 if a target is missed.

PYTHONPATH=. python benchmarks/against_release.py [--runs N]
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import gate
import time_to_cancel
from _event_path import ARM_LATENCY, Rig, cpu_seconds, rig, show, sizes, verdict

from guards.model import names
from guards.model.event import Event
from guards.watch.jobs import Message, UnsortedEvent
from tests.faults.costs import MOST_EXECUTIONS
from tests.rig.arm import GROUP
from tests.rig.arm.events import event
from tests.rig.pump import Pump
from tests.rig.templates import IDENTITY, STORAGE, declare, template
from tests.rig.tools import ROOT
from tests.rig.worker import Worker, worker_python

RELEASE = "41874ac"
IDLE_SECONDS = 6
ORDINARY_EVENTS = 300
IDLE_GROUPS = 30


def check_out_release(tree: Path) -> Path:
    """With the packages that only the release needs, and with bytecode for both Pythons, as this tree has."""
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, tree], check=True)
    subprocess.run(["git", "-C", tree, "checkout", "--quiet", RELEASE], check=True)
    then, now = (dict(re.findall(r"(?m)^(\S+)==(\S+)", (t / "requirements.txt").read_text())) for t in (tree, ROOT))
    dropped = [f"{name}=={version}" for name, version in then.items() if name not in now]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*install, "--target", tree, *dropped], check=True)
    for python in (sys.executable, worker_python()):
        subprocess.run([python, "-m", "compileall", "-q", tree, ROOT / "guards"], check=True)
    return tree


def released_message(first: Event) -> str:
    return Message(job=UnsortedEvent(event=first)).model_dump_json()


def first_cancel(parts: Rig, tree: Path) -> float:
    message = time_to_cancel.first_message if tree == ROOT else released_message
    with Worker(parts.settings, tree) as worker:
        return time_to_cancel.measure(parts, worker, 0, message, IDLE_SECONDS).own_ms


def ordinary_event(parts: Rig, tree: Path) -> float:
    """A harmless run writes what it declares: one resource in ten holds data."""
    resources = [declare(IDENTITY if n % 10 else STORAGE, f"r{n}") for n in range(ORDINARY_EVENTS + 20)]
    run = parts.arm.estate.add_run("main", template(*resources), scope=GROUP, mode="Incremental")
    written = (parts.arm.estate.add(f"{GROUP}/providers/{r['type']}/{r['name']}")["id"] for r in resources)
    events = [event(resource_id, correlation_id=run.correlation_id) for resource_id in written]
    with Worker(parts.settings, tree) as worker:
        pump = Pump(worker, parts.azurite.connection_string)

        def cpu_for(batch: list[object]) -> float:
            before = cpu_seconds(worker)
            for one in batch:
                worker.event(names.EVENT_FUNCTION, one)
            pump.drain(timeout=600)
            return cpu_seconds(worker) - before

        cpu_for(events[:20])
        time.sleep(IDLE_SECONDS)
        return 1000 * cpu_for(events[20:]) / ORDINARY_EVENTS


def idle_sweep(parts: Rig, tree: Path) -> float:
    for number in range(IDLE_GROUPS):
        parts.arm.estate.add(f"{GROUP}-{number}/providers/{IDENTITY}/id")
    with Worker(parts.settings, tree) as worker:
        pump, counts = Pump(worker, parts.azurite.connection_string), []
        for _ in range(2):
            worker.timer("sweep")
            pump.drain()
            counts.append(len(parts.arm.log))
    if counts[0] < IDLE_GROUPS:
        sys.exit("the first sweep did not read every group")
    return counts[1] - counts[0]


def executions(tree: Path) -> int:
    """The most of any kind of run in the tree's own run_cost.py."""
    command, settings = [sys.executable, "benchmarks/run_cost.py"], {**os.environ, "PYTHONPATH": "."}
    table = subprocess.run(command, cwd=tree, env=settings, stdout=subprocess.PIPE, text=True, check=False).stdout
    return max(map(int, re.findall(r"function executions \|(.*)", table)[0].split("|")[:4]))


def times_faster_than_checkov(trees: tuple[Path, Path], folder: Path, runs: int) -> list[float]:
    file = str(gate.write_template(folder / "main.json", [gate.ONE_RESOURCE]))

    def check(tree: Path) -> float:
        with chdir(tree):
            return gate.measure([sys.executable, "-m", "guards", "check", "-f", file, *gate.TARGET], (0,)).seconds

    checkov = ["checkov", "-f", file, "--framework", "arm", "--skip-download"]
    rounds = [(gate.measure(checkov, (0, 1)).seconds, *map(check, trees)) for _ in range(2 * runs + 1)]
    theirs, *ours = map(statistics.median, zip(*rounds[1:], strict=True))
    return [theirs / seconds for seconds in ours]


def main() -> int:
    runs = sizes(__doc__, runs=3).runs
    with TemporaryDirectory() as folder:
        trees = (check_out_release(Path(folder, RELEASE)), ROOT)
        speed, count = times_faster_than_checkov(trees, Path(folder), runs), list(map(executions, trees))
        with rig() as parts:

            def medians(measure: Callable[[Rig, Path], float], times: int) -> list[float]:
                def once(tree: Path) -> float:
                    parts.azurite.empty()
                    parts.arm.reset()
                    parts.arm.latency = ARM_LATENCY
                    return measure(parts, tree)

                rounds = [list(map(once, trees)) for _ in range(times)]
                return list(map(statistics.median, zip(*rounds, strict=True)))

            cancel, cpu, sweep = medians(first_cancel, runs), medians(ordinary_event, runs), medians(idle_sweep, 1)
    rows = [
        ("a warm instance's first cancel, own ms", cancel, "a third", 3 * cancel[1] <= cancel[0]),
        ("worker CPU ms for an ordinary event", cpu, "a third", 3 * cpu[1] <= cpu[0]),
        ("function executions for a 530-event run", count, MOST_EXECUTIONS, count[1] <= MOST_EXECUTIONS),
        (f"ARM requests for a sweep of {IDLE_GROUPS} idle groups", sweep, 10, sweep[1] <= 10),
        ("check, one resource: times faster than Checkov", speed, 25, speed[1] >= 25),
    ]
    return show(
        f"Medians of {runs} runs. A warm instance has been idle for {IDLE_SECONDS} s since it started.",
        ("", RELEASE, "now", "target"),
        ((label, *(f"{n:.4g}" for n in pair), f"{target}: {verdict(met)}") for label, pair, target, met in rows),
    )


if __name__ == "__main__":
    sys.exit(main())
