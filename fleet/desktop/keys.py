"""The names of keys, and the text that can be typed."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from fleet.core.errors import UsageError
from fleet.core.text import one_line
from fleet.desktop.screen import Modifier

NAMED = (
    *("enter", "tab", "escape", "backspace", "delete", "insert", "menu", "printscreen"),
    *("up", "down", "left", "right", "home", "end", "pageup", "pagedown"),
    *(f"f{number}" for number in range(1, 21)),
)
TYPED_AS = {"\n": "enter", "\t": "tab"}
_MODIFIERS: dict[str, Modifier] = {
    **dict.fromkeys(("ctrl", "control"), "ctrl"),
    **dict.fromkeys(("alt", "option", "opt"), "alt"),
    **dict.fromkeys(("cmd", "command", "super", "meta", "win", "windows"), "cmd"),
    "shift": "shift",
}
_KEYS = {
    **{name: name for name in NAMED},
    **{f"arrow{name}": name for name in ("up", "down", "left", "right")},
    "return": "enter",
    "kpenter": "enter",
    "esc": "escape",
    "del": "delete",
    "ins": "insert",
    "pgup": "pageup",
    "prior": "pageup",
    "pgdn": "pagedown",
    "next": "pagedown",
    "print": "printscreen",
    "space": " ",
    "plus": "+",
    "minus": "-",
    "equal": "=",
    "comma": ",",
    "period": ".",
    "slash": "/",
    "backslash": "\\",
    "semicolon": ";",
    "apostrophe": "'",
    "grave": "`",
    "bracketleft": "[",
    "bracketright": "]",
}


class Combo(NamedTuple):
    modifiers: tuple[Modifier, ...]
    key: str | None


def parse_combo(combo: str) -> Combo:
    # A plus that ends the combination is the key itself.
    *held, last = (part.strip() for part in re.split(r"\+(?!\s*$)", combo))
    advice = "A combination is any of ctrl, shift, alt and cmd, then one key, as in ctrl+shift+t."
    modifiers = parse_modifiers(held, advice)
    if modifier := _MODIFIERS.get(_plain(last)):
        return Combo(tuple(dict.fromkeys([*modifiers, modifier])), None)
    return Combo(modifiers, _key(last, in_shortcut=bool(modifiers)))


def parse_modifiers(
    names: Sequence[str], advice: str = "Those are ctrl, shift, alt and cmd."
) -> tuple[Modifier, ...]:
    for name in names:
        if _plain(name) not in _MODIFIERS:
            raise UsageError(f"'{one_line(name, 40)}' is no modifier. {advice}")
    return tuple(dict.fromkeys(_MODIFIERS[_plain(name)] for name in names))


def typable(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text)
    for character in text:
        if character not in TYPED_AS and not _is_typable(character):
            raise UsageError(
                f"U+{ord(character):04X} cannot be typed, so nothing was. Use `key` for keys "
                "such as escape or backspace."
            )
    return text


def _key(name: str, in_shortcut: bool) -> str:
    if len(name) == 1 and _is_typable(name):
        # Menus print Cmd+C, and mean no shift.
        return name.lower()[0] if in_shortcut else name
    if key := _KEYS.get(_plain(name)):
        return key
    near = "".join(f" Did you mean {key}?" for key in get_close_matches(_plain(name), _KEYS, 1))
    listed = ", ".join(key for key in NAMED if not key[-1].isdigit())
    raise UsageError(
        f"'{one_line(name, 40)}' is an unknown key.{near} A key is one character, or space, "
        f"{listed} or f1 to f20. Join it to modifiers with +."
    )


def _plain(name: str) -> str:
    """X11 writes Page_Up and Control_L."""
    return re.sub(r"_[lr]$|[\s_-]", "", name.lower())


def _is_typable(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cs")
