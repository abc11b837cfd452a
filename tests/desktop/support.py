"""A display of the test's own, a program on it, and the official MCP client."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from PIL import Image

from fleet.desktop.files import Folder
from fleet.desktop.lock import ScreenLock
from fleet.desktop.xvfb import SIZE, running_xvfb
from tests.support.fleet import FLEET, until
from tests.support.model import PATIENCE_SECONDS

PROGRAM = [sys.executable, str(Path(__file__).with_name("program.py"))]
WORDS = "naïve 日本語 🚀"
# Places in the program's window.
BUTTON, TEXT, ROWS, PAD = (
    {"x": 100, "y": 25},
    {"x": 200, "y": 100},
    {"x": 100, "y": 250},
    {"x": 500, "y": 350},
)
SLIDE = {"x": 225, "y": 182, "to_x": 590, "to_y": 182}

MISSING = None
if not shutil.which("Xvfb"):
    MISSING = "Xvfb is not installed"
elif not find_spec("_tkinter"):
    MISSING = "tkinter is not installed"


def decode(data):
    image = Image.open(io.BytesIO(base64.b64decode(data)))
    assert image.format == "PNG", image.format
    return image


class Program:
    def __init__(self, path):
        self.path = Path(path)

    def state(self):
        with suppress(FileNotFoundError):
            return json.loads(self.path.read_text())
        return {}

    def until(self, **wanted):
        try:
            return until(lambda: wanted.items() <= (state := self.state()).items() and state)
        except AssertionError:
            raise AssertionError(f"Wanted {wanted} of {self.state()}") from None


class Display(ExitStack):
    def __init__(self, size=SIZE):
        super().__init__()
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fleet-display-")))
        self.folder = Folder(str(self.root))
        self.start(size)
        self.callback(Path(ScreenLock(self.xvfb.display).path).unlink, missing_ok=True)
        self.variables = {"DISPLAY": self.xvfb.display, "XAUTHORITY": self.folder.cookie}
        self.environment = {"PATH": os.defpath, "HOME": str(self.root), **self.variables}

    def start(self, size=SIZE):
        self.xvfb = self.enter_context(running_xvfb(self.folder, size))

    def end(self):
        self.xvfb.process.terminate()
        self.xvfb.process.wait()

    def run_program(self, colour="#ff0000", left=0):
        program = Program(self.root / f"{left}.json")
        command = [*PROGRAM, program.path, colour, str(left)]
        process = subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        program.until(pid=process.pid)
        return program


class Tools:
    """Blocking calls through an MCP client."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def attempt(self, name, **arguments):
        return self.portal.call(self.client.call_tool, name, arguments)

    def call(self, name, **arguments):
        result = self.attempt(name, **arguments)
        assert not result.is_error, result.content
        return result.content

    def refusal(self, name, **arguments):
        result = self.attempt(name, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def picture(self, name="screenshot", **arguments):
        return decode(self.call(name, **arguments)[0].data)


@contextmanager
def serving(environment, *options):
    arguments = ["desktop", "serve", *options]
    server = StdioServerParameters(command=FLEET, args=arguments, env=environment)
    client = Client(server, read_timeout_seconds=PATIENCE_SECONDS)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Tools(portal, client)
