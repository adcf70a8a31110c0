"""Microsoft's storage emulator, on free ports."""

import base64
import os
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager

from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import QueueServiceClient

from guards.model.names import STORAGE_SETTING
from tests.rig.relay import Relay
from tests.rig.tools import require

SERVICES = ("blob", "queue", "table")
_ACCOUNT = "azguardtest"
_KEY = base64.b64encode(b"a key for tests alone").decode()
_LISTENING = re.compile(r"(Blob|Queue|Table) service is successfully listening at http://127\.0\.0\.1:(\d+)")
_START_TIMEOUT = 120


class Azurite:
    def __init__(self, folder=None):
        """Give a folder for thousands of messages a minute: in memory, collecting their garbage stalls it for 20 s."""
        persistence = ["--location", folder] if folder else ["--inMemoryPersistence"]
        command = [require("azurite"), "--disableTelemetry", "--silent", *persistence]
        for service in SERVICES:
            command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", "0"]
        self._process = subprocess.Popen(
            [*command, "--skipApiVersionCheck"],
            cwd=tempfile.gettempdir(),
            env={**os.environ, "AZURITE_ACCOUNTS": f"{_ACCOUNT}:{_KEY}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.ports = self._await_ports()
        # Node writes to a pipe synchronously, so a full one would stop the server.
        self._reader = threading.Thread(target=self._process.stdout.read, daemon=True)
        self._reader.start()
        self.connection_string = _connection_string(self.ports)
        self.blobs = BlobServiceClient.from_connection_string(self.connection_string)
        self.queues = QueueServiceClient.from_connection_string(self.connection_string)
        self.tables = TableServiceClient.from_connection_string(self.connection_string)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._reader.join()
        self._process.communicate()

    def settings(self):
        return {STORAGE_SETTING: self.connection_string}

    def empty(self):
        for container in self.blobs.list_containers():
            self.blobs.delete_container(container.name)
        for queue in self.queues.list_queues():
            self.queues.delete_queue(queue.name)
        for table in self.tables.list_tables():
            self.tables.delete_table(table.name)

    def clear(self, queue):
        self.queues.get_queue_client(queue).clear_messages()

    @contextmanager
    def relayed(self):
        """The same data, by a way that can fail."""
        way = FallibleStorage({service: Relay(port) for service, port in self.ports.items()})
        try:
            yield way
        finally:
            for relay in way.relays.values():
                relay.close()

    def _await_ports(self):
        ports, output = {}, []
        watchdog = threading.Timer(_START_TIMEOUT, self._process.kill)
        watchdog.start()
        try:
            for line in self._process.stdout:
                output.append(line)
                if listening := _LISTENING.search(line):
                    ports[listening[1].lower()] = int(listening[2])
                if len(ports) == len(SERVICES):
                    return ports
        finally:
            watchdog.cancel()
        raise RuntimeError("Azurite did not start:\n" + "".join(output))


class FallibleStorage:
    def __init__(self, relays):
        self.relays = relays

    def settings(self):
        return {STORAGE_SETTING: _connection_string({service: relay.port for service, relay in self.relays.items()})}

    def down(self, *services):
        for service in services or SERVICES:
            self.relays[service].is_down = True

    def up(self):
        for relay in self.relays.values():
            relay.is_down = False


def _connection_string(ports):
    endpoints = (f"{service.title()}Endpoint=http://127.0.0.1:{port}/{_ACCOUNT}" for service, port in ports.items())
    return ";".join(["DefaultEndpointsProtocol=http", f"AccountName={_ACCOUNT}", f"AccountKey={_KEY}", *endpoints])
