"""The ways into a fleet that are timed from outside: the console, MCP, ACP and the bridge."""

import json
import os
import pty
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from tests.acp.editor import Editor
from tests.support.bridge import Device, ask, pair_device, start_bridge
from tests.support.fleet import FLEET, until

ROWS, COLUMNS = 50, 200


class Screen:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self._reads = []

    def record(self):
        with suppress(OSError):
            while data := os.read(self.descriptor, 1 << 16):
                self._reads.append((time.time(), data))

    def answer_to(self, key, text):
        """The seconds from a key, pressed after a short rest, to `text`."""
        time.sleep(0.1)
        began = time.time()
        os.write(self.descriptor, key.encode())
        return self.time_of(text, began) - began

    def time_of(self, text, since):
        """When `text` first came after `since`."""

        def arrival():
            seen = b""
            for when, data in [read for read in self._reads if read[0] > since]:
                if text.encode() in (seen := seen[-100:] + data):
                    return when
            return None

        return until(arrival, text)


@contextmanager
def attached(fleet):
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (ROWS, COLUMNS))
    console = subprocess.Popen(
        [FLEET, "attach"],
        cwd=fleet.project,
        env=fleet.environment | {"TERM": "xterm-256color"},
        stdin=inner,
        stdout=inner,
        start_new_session=True,
    )
    os.close(inner)
    screen = Screen(outer)
    reader = threading.Thread(target=screen.record)
    reader.start()
    try:
        yield screen
    finally:
        console.kill()
        console.wait()
        reader.join()
        os.close(outer)


@contextmanager
def mcp_tools(fleet):
    """A function that calls a tool of `fleet mcp`, and returns its result."""
    options = {"cwd": fleet.project, "env": fleet.environment, "text": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([FLEET, "mcp"], **pipes, **options) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def request(method, **params):
            send(id=1, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def call(name, **arguments):
            result = request("tools/call", name=name, arguments=arguments)
            if result.get("isError"):
                raise AssertionError(f"{name}: {result}")
            return json.loads(result["content"][0]["text"])

        client = {"name": "benchmark", "version": "1"}
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        yield call


@contextmanager
def over_the_bridge(fleet):
    """A paired device, and a function that runs a command on its WebSocket."""
    start_bridge(fleet)
    device = pair_device(fleet)
    with device.websocket() as websocket:
        yield device, lambda command, **fields: ask(websocket, command, **fields)["result"]


@contextmanager
def in_an_editor(fleet):
    """A function that loads a worker's conversation over ACP, and one that lists them."""
    with closing(Editor(fleet)) as editor:
        yield editor.load, lambda: editor.call("list_sessions", cwd=editor.folder)


class Doors(NamedTuple):
    screen: Screen
    tool: Callable
    device: Device
    websocket: Callable


@contextmanager
def every_door(fleet):
    with mcp_tools(fleet) as tool, over_the_bridge(fleet) as remote, attached(fleet) as screen:
        screen.time_of("Worker Logs", 0)
        yield Doors(screen, tool, *remote)


def open_task_list(screen):
    seconds = screen.answer_to("t", "200 tasks")
    screen.answer_to("t", "Worker Logs")
    return seconds
