"""Instances share ARM's bucket of reads, and know of each other only by what its answers say is left."""

import pytest

from guards.cloud.arm import Arm
from guards.cloud.connect import app_credential
from guards.cloud.throttle import BURST, SHORT_WAIT, Throttle
from tests.rig.arm import GROUP, SUBSCRIPTION
from tests.rig.arm.bucket import READS, REMAINING_HEADER, ReadBucket

RUN = f"{GROUP}/providers/Microsoft.Resources/deployments/main"


def stopped_throttle(waits, **options):
    return Throttle(now=lambda: 1000.0, sleep=waits.append, **options)


@pytest.fixture
def waits():
    return []


@pytest.fixture
def drained(fake_arm, waits):
    """A client that has seen the bucket full, and then emptied by other instances."""
    fake_arm.estate.add_run("main", {"resources": []})
    fake_arm.reads = ReadBucket(now=lambda: 0)
    arm = Arm(app_credential(fake_arm.settings()), fake_arm.url, throttle=stopped_throttle(waits))
    arm.resource(GROUP)
    for _ in range(READS):
        fake_arm.reads.take()
    arm.resource(GROUP)
    assert waits == []
    return arm


def test_reads_pause_alike_so_that_those_of_one_round_trip_stay_together(drained, waits):
    assert all(drained.resource(GROUP) for _ in range(3))
    assert waits == [SHORT_WAIT] * 3


def test_neither_a_cancel_nor_another_subscription_pauses(drained, waits):
    assert drained.cancel(RUN)
    assert drained.groups("/subscriptions/another") == []
    assert waits == []


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["249", "150"], []),
        (["249", "124"], [1]),
        (["11999", "9000"], []),
        (["11999", "125"], [1]),
        (["249", ""], []),
        (["249", "-1"], []),
        (["9" * 5000, "249"], []),
    ],
)
def test_the_pause_is_the_time_that_the_reserve_takes_to_refill(waits, answers, expected):
    throttle = stopped_throttle(waits)
    for remaining in answers:
        throttle.leave_reserve(SUBSCRIPTION, {REMAINING_HEADER: remaining})
    throttle.admit(SUBSCRIPTION)
    assert waits == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("size", "burst"), [(READS, BURST), (READS, 220), (100, BURST), (BURST, BURST)])
def test_a_client_alone_never_pauses_for_its_own_burst_whatever_the_size_of_the_bucket(waits, size, burst):
    throttle, bucket = stopped_throttle(waits, burst=burst), ReadBucket(size, now=lambda: 0)
    for _ in range(burst - 1):
        throttle.admit(SUBSCRIPTION)
        throttle.leave_reserve(SUBSCRIPTION, bucket.take())
    assert waits == []
