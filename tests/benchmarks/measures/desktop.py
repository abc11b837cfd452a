"""Round trips through the official MCP client, against the usual commands on the same display.

Both ways end with the same thing: a PNG in base64 at the model's size, or a click that the X
server has. The screen shows a page of text.
"""

import base64
import shutil
import subprocess
import time
from functools import partial
from itertools import cycle
from statistics import median

from fleet.desktop.pictures import fitted
from tests.benchmarks.harness import Row, duration, interleaved, timed, times_faster
from tests.desktop.support import BUTTON, MISSING, TEXT, Display, serving

_PROGRAMS = ("scrot", "convert", "xdotool")
_SIZES = ((1280, 800), (1920, 1080))
_CALLS = 5
_PAGE = "Pack my box with five dozen liquor jugs. " * 7


def measure(repeats):
    absent = [f"{name} is not installed" for name in _PROGRAMS if not shutil.which(name)]
    if reason := MISSING or ", ".join(absent):
        yield Row("Desktop round trips", "not measured", reason)
        return
    for size in _SIZES:
        with Display(size) as display, serving(display.environment) as tools:
            for left in reversed(range(0, size[0] - 599, 640)):
                program = display.run_program(left=left)
            if size == _SIZES[0]:
                yield from clicks(display, tools, program, repeats)
            tools.call("click", **TEXT)
            tools.call("type", text=_PAGE)
            yield screenshots(display, tools, size, repeats)


def typical(action):
    # The server gives programs a moment to repaint after input, which is no part of a round trip.
    time.sleep(0.2)
    return median(timed(action) for _ in range(_CALLS))


def run(display, *command):
    subprocess.run(command, env=display.environment, cwd=display.root, check=True)


def screenshots(display, tools, size, repeats):
    def by_commands():
        run(display, "scrot", "--overwrite", "shot.png")
        run(display, "convert", "shot.png", "-resize", "{}x{}!".format(*fitted(*size)), "shot.png")
        return base64.b64encode((display.root / "shot.png").read_bytes())

    ways = {"fleet": partial(tools.call, "screenshot"), "commands": by_commands}
    times = interleaved({name: partial(typical, way) for name, way in ways.items()}, repeats)
    title = "A screenshot of {}x{}".format(*size)
    return times_faster(title, times["fleet"], times["commands"], "scrot and convert", 2)


def clicks(display, tools, program, repeats):
    # At one place, the server would wait so as not to make a double click.
    places = cycle((BUTTON["x"] - 20, BUTTON["x"] + 20))

    def by_xdotool(*options):
        move = ("mousemove", str(next(places)), str(BUTTON["y"]))
        run(display, "xdotool", *move, "click", *options, "1")

    own_places = cycle((BUTTON["x"] - 40, BUTTON["x"] + 40))
    ways = {
        "fleet": lambda: tools.call("click", x=next(own_places), y=BUTTON["y"]),
        "usual": by_xdotool,
        "tuned": partial(by_xdotool, "--delay", "0"),
    }
    times = interleaved({name: partial(typical, way) for name, way in ways.items()}, repeats)
    program.until(pressed=len(ways) * repeats * _CALLS)
    yield times_faster("A click", times["fleet"], times["usual"], "xdotool", 2)
    beside = f"{times['tuned'] / times['fleet']:.1f}x Fleet's time"
    yield Row("A click by xdotool, without its pause of 100 ms", duration(times["tuned"]), beside)
