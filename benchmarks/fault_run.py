"""The large seeded fault run. docs/reliability.md says what it does. Exits with 1 if a promise is broken.

PYTHONPATH=. python benchmarks/fault_run.py [--runs N] [--events N] [--seed N]
"""

import sys
import time
from tempfile import TemporaryDirectory

from _event_path import fake_arm, show, sizes, verdict

from tests.faults.host import WORKERS
from tests.faults.trial import Plan, run_trial
from tests.rig.azurite import Azurite


def main() -> int:
    size = sizes(__doc__, runs=200, events=10_000, seed=1)
    # Beside its ordinary writes, a run raises about five events: for its validation, its end and what it is about.
    writes = max(3, size.events // size.runs - 5)
    plan = Plan(size.seed, size.runs, writes, minutes=max(5, size.runs // 7), mortality=0.0005)
    started = time.monotonic()
    with fake_arm() as arm, TemporaryDirectory() as folder, Azurite(folder) as azurite:
        result = run_trial(plan, arm, azurite)
    for promise in result.broken_promises:
        print(promise, file=sys.stderr)
    method = (
        f"Seed {size.seed}; {WORKERS} worker processes share Azurite, in simulated time; "
        f"it took {time.monotonic() - started:.0f} s."
    )
    rows = [(name, f"{count:,}") for name, count in result.counts.items()]
    rows.append(("kinds of step at which a worker was killed", str(len(result.deaths))))
    rows.append(("broken promises", f"{len(result.broken_promises)}: {verdict(not result.broken_promises)}"))
    return show(method, ("what", "count"), rows)


if __name__ == "__main__":
    sys.exit(main())
