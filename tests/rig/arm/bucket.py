"""ARM's token bucket for one identity's reads. The fake reports what is left, but only a fault refuses a read."""

import threading
import time

READS, REFILLED_A_SECOND = 250, 25
REMAINING_HEADER = "x-ms-ratelimit-remaining-subscription-reads"


class ReadBucket:
    def __init__(self, size=READS, now=time.monotonic):
        self._size, self._now, self._full_at, self._lock = size, now, 0.0, threading.Lock()
        self.fewest = size
        """The lowest that it has been. Below zero, ARM would have refused a read."""

    def take(self):
        """The header of the answer to one more read."""
        with self._lock:
            now = self._now()
            self._full_at = max(self._full_at, now) + 1 / REFILLED_A_SECOND
            remaining = round(self._size - (self._full_at - now) * REFILLED_A_SECOND)
            self.fewest = min(self.fewest, remaining)
        return {REMAINING_HEADER: str(max(remaining, 0))}
