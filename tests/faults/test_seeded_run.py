from tests.faults.trial import Plan, run_trial
from tests.rig.azurite import Azurite


def test_a_small_run_breaks_no_promise(fake_arm, tmp_path):
    # The shared Azurite is in memory, where this many messages can stall it past the client's timeout.
    with Azurite(tmp_path) as azurite:
        result = run_trial(Plan(seed=1, runs=10, events_a_run=6, minutes=5, mortality=0.002), fake_arm, azurite)
    assert result.broken_promises == []
    faults = ("workers killed", "answered 429", "answered 403", "answered 5xx", "storage outages", "sink outages")
    assert all(result.counts[fault] for fault in faults)
