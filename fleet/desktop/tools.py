"""The tools of the `desktop` server. A model has only these words to go by."""

from typing import Annotated

from msgspec import Meta

from fleet.core.tools import Tool
from fleet.desktop.screen import Button, Direction

_X = Annotated[int, Meta(description="Pixels from the left edge of the screenshot.")]
_Y = Annotated[int, Meta(description="Pixels from the top edge of the screenshot.")]
_Length = Annotated[int, Meta(ge=1, description="In the screenshot's pixels.")]
_Held = Annotated[list[str], Meta(description="Keys to hold meanwhile: ctrl, shift, alt or cmd.")]


class DesktopTool(Tool):
    pass


class Screenshot(DesktopTool):
    """Look at the whole screen. All coordinates are in this picture's pixels. Take one before you
    act, and another to see what came of it."""

    name_for_models = "screenshot"


class Click(DesktopTool):
    """Click at a point. The window there gets the keyboard."""

    name_for_models = "click"
    x: _X
    y: _Y
    button: Button = "left"
    count: Annotated[int, Meta(ge=1, le=3, description="2 for a double click.")] = 1
    hold: _Held = []


class Type(DesktopTool):
    """Type text in any script, where the keyboard's focus is: click a field first. A newline
    presses Enter, and a tab presses Tab."""

    name_for_models = "type"
    text: Annotated[str, Meta(max_length=10_000)]


class Key(DesktopTool):
    """Press and release a key or a shortcut, such as enter, escape, pagedown, f5, ctrl+shift+t or
    cmd+c. The modifiers are ctrl, shift, alt and cmd, which on Linux is the Super key."""

    name_for_models = "key"
    combo: Annotated[str, Meta(max_length=100)]


class Scroll(DesktopTool):
    """Turn the mouse wheel over a point."""

    name_for_models = "scroll"
    x: _X
    y: _Y
    direction: Direction
    amount: Annotated[int, Meta(ge=1, le=100, description="Notches of the wheel.")] = 3
    hold: _Held = []


class Move(DesktopTool):
    """Move the pointer without a click, as for a tooltip."""

    name_for_models = "move"
    x: _X
    y: _Y


class Drag(DesktopTool):
    """Press a button at (x, y), move to (to_x, to_y), and release it."""

    name_for_models = "drag"
    x: _X
    y: _Y
    to_x: _X
    to_y: _Y
    button: Button = "left"
    hold: _Held = []


class Zoom(DesktopTool):
    """Look closely at the part of the screen whose top left corner is (x, y), to read small text.
    Coordinates stay those of the whole screenshot."""

    name_for_models = "zoom"
    x: _X
    y: _Y
    width: _Length
    height: _Length


TOOLS = {tool.name_for_models: tool for tool in DesktopTool.__subclasses__()}
