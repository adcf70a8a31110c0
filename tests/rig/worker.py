"""Stands in for the Functions host, which no package registry has, around Microsoft's real Python worker."""

import base64
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from tests.rig.tools import ROOT

_TIMEOUT = 120


class WorkerDied(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    error: str | None
    """What the function raised. The rest is an HTTP function's answer."""
    status: int | None = None
    headers: dict = field(default_factory=dict)
    body: str = ""


class Worker:
    """One worker process. Its functions may be invoked from several threads at once."""

    def __init__(self, settings, app=ROOT):
        self.app = Path(app)
        self.settings = dict(settings)
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [worker_python(), "-m", "tests.rig.worker_process"],
            cwd=app,
            env={**os.environ, **settings, "PYTHONPATH": str(ROOT)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self.pid = self._process.pid
        indexed = self._process.stdout.readline()
        if not indexed:
            self._process.communicate()
            raise WorkerDied(f"the app did not load:\n{self.log}")
        self.triggers = {
            name: next(binding for binding in bindings if binding["type"].endswith("Trigger"))
            for name, bindings in json.loads(indexed).items()
        }
        """Each function's trigger binding, as the host is told it."""
        self._numbers = itertools.count()
        self._pending = {}
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read_answers, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    @property
    def alive(self):
        return self._process.poll() is None

    def kill(self):
        """At once, as when an instance is lost. Invocations under way raise `WorkerDied`."""
        self._process.kill()
        self._process.wait()
        self._reader.join()

    def event(self, function, event):
        return self._invoke(function, {"json": json.dumps(event)})

    def timer(self, function):
        return self._invoke(
            function, {"json": json.dumps({"Schedule": {}, "ScheduleStatus": None, "IsPastDue": False})}
        )

    def queue(self, function, body, *, message_id="1", dequeue_count=1):
        metadata = {"Id": {"string": message_id}, "DequeueCount": {"json": str(dequeue_count)}}
        return self._invoke(function, {"string": body}, metadata)

    def http(self, function, method="POST", body=b"", *, headers=None, query=None):
        """A body that is not bytes is sent as JSON. Routing and function keys are the host's, and are not played."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = {
            "method": method,
            "url": f"http://localhost/api/{self.triggers[function].get('route', function)}",
            "headers": {name.lower(): value for name, value in (headers or {}).items()},
            "query": query or {},
            "params": {},
            "body": base64.b64encode(content).decode(),
        }
        return self._invoke(function, {"http": request})

    def _invoke(self, function, data, metadata=None):
        call = {"function": function, "argument": self.triggers[function]["name"], "data": data}
        number, answer = next(self._numbers), Future()
        self._pending[number] = answer
        try:
            with self._lock:
                print(
                    json.dumps({**call, "id": number, "metadata": metadata or {}}), file=self._process.stdin, flush=True
                )
        except OSError:
            raise WorkerDied(self.log[-2000:]) from None
        return answer.result(_TIMEOUT)

    def _read_answers(self):
        for line in self._process.stdout:
            if line.endswith("\n"):
                answer = json.loads(line)
                self._pending.pop(answer.pop("id")).set_result(Outcome(**answer))
        self._process.wait()
        for answer in list(self._pending.values()):
            answer.set_exception(WorkerDied(self.log[-2000:]))


def worker_python():
    """The worker library needs 3.13. Under an older Python, it is run from .venv-3.13."""
    return sys.executable if sys.version_info >= (3, 13) else ROOT / ".venv-3.13" / "bin" / "python"
