"""Types any character on X11, where only the keys of the current layout can be pressed.

A character that the layout lacks is put on an unused key. A program looks a key up only when it
gets round to the event, so such a key keeps its character for as long as possible.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from Xlib import XK, X, Xatom

from fleet.core.errors import FleetError
from fleet.desktop.keys import NAMED, TYPED_AS
from fleet.desktop.screen import Modifier
from fleet.desktop.x11_focus import Focus

_SPELLINGS = {
    **{name: name.capitalize() for name in NAMED},
    "enter": "Return",
    "backspace": "BackSpace",
    "printscreen": "Print",
    "pageup": "Prior",
    "pagedown": "Next",
    "ctrl": "Control_L",
    "shift": "Shift_L",
    "alt": "Alt_L",
    "cmd": "Super_L",
}
_UNICODE_KEYSYMS = 0x01000000
_GROUP_MASK = 0x6000
# Kept on the root window, so that the keys of a server that was killed are not lost for good.
_BORROWED = "_FLEET_BORROWED_KEYS"
# Names the last to type, who alone gives the keys back: another would take them from under it.
_TYPIST = "_FLEET_TYPIST"
_LOCKS = {X.LockMask: "Caps Lock", X.ShiftMask: "Shift"}
_REMAP_SECONDS = 0.05
_KEY_SECONDS = 0.002


class _Stroke(NamedTuple):
    code: int
    shifted: bool = False


def _keysym(key: str) -> int:
    if name := _SPELLINGS.get(TYPED_AS.get(key, key)):
        return int(XK.string_to_keysym(name))
    return ord(key) if ord(key) < 256 else _UNICODE_KEYSYMS + ord(key)


class Keyboard:
    def __init__(self, connection: Any, focus: Focus) -> None:
        self._x = connection
        self._root = connection.screen().root
        self._focus = focus
        self._unread: set[int] = set()
        """Borrowed keys whose presses the program may not have read yet."""
        self._mark = secrets.randbits(31)

    @contextmanager
    def holding(self, modifiers: Sequence[Modifier]) -> Iterator[None]:
        layout = self._layout() if modifiers else {}
        with self._down([self._find(layout, modifier) for modifier in modifiers]):
            yield

    def press(self, modifiers: Sequence[Modifier], key: str | None) -> None:
        with self._ready():
            layout = self._layout()
            codes = [self._find(layout, modifier) for modifier in modifiers]
            if key:
                # A shortcut goes by the key itself, whichever of several layouts is in use.
                (stroke,) = self._strokes([key], layout if modifiers else self._active_layout())
                codes += [self._find(layout, "shift")] * stroke.shifted + [stroke.code]
            self._tap(*dict.fromkeys(codes))

    def type(self, text: str) -> int:
        with self._ready():
            shift = self._find(self._layout(), "shift")
            strokes = self._strokes(text, self._active_layout())
            for stroke in strokes:
                self._tap(*[shift] * stroke.shifted, stroke.code)
                self._x.flush()
                time.sleep(_KEY_SECONDS)
        return len(strokes)

    def restore(self) -> None:
        if not (self._typed_last() and self._borrowed()):
            return
        self._focus.await_reader()
        # Nobody may start to type between the look and the change.
        self._x.grab_server()
        try:
            if self._typed_last():
                for code in self._borrowed():
                    self._x.change_keyboard_mapping(code, [(X.NoSymbol, X.NoSymbol)])
                self._root.delete_property(self._x.get_atom(_BORROWED))
        finally:
            self._x.ungrab_server()
            self._x.sync()

    def _typed_last(self) -> bool:
        found = self._root.get_full_property(self._x.get_atom(_TYPIST), Xatom.CARDINAL)
        return bool(found) and list(found.value) == [self._mark]

    def _strokes(self, keys: Sequence[str], layout: dict[int, _Stroke]) -> list[_Stroke]:
        """For as many of `keys` as the unused keys allow at once."""
        borrowed = self._borrowed()
        unused = [code for code, keysyms in self._mapping().items() if not any(keysyms)]
        spare = list(dict.fromkeys([*unused, *borrowed]))
        strokes, lent = [], {}
        for keysym in map(_keysym, keys):
            if keysym not in layout:
                if not spare:
                    break
                # The character that had this key is no longer on the keyboard.
                layout = {old: stroke for old, stroke in layout.items() if stroke.code != spare[0]}
                layout[keysym] = _Stroke(spare[0])
                lent[spare[0]] = keysym
            strokes.append(stroke := layout[keysym])
            if stroke.code in spare:
                spare.remove(stroke.code)
        if not strokes:
            raise FleetError(f"The keyboard layout has no {keys[0]}, and no unused key for it.")
        if lent:
            self._borrow(lent, borrowed)
        self._unread |= {stroke.code for stroke in strokes} & {*borrowed, *lent}
        return strokes

    def _borrow(self, keysyms: dict[int, int], borrowed: list[int]) -> None:
        if self._unread & keysyms.keys():
            self._focus.await_reader()
            self._unread.clear()
        oldest_first = [*(code for code in borrowed if code not in keysyms), *keysyms]
        self._root.change_property(self._x.get_atom(_BORROWED), Xatom.CARDINAL, 32, oldest_first)
        for code, keysym in keysyms.items():
            # Given once, a capital would be taken for its small letter.
            self._x.change_keyboard_mapping(code, [(keysym, keysym)])
        self._x.sync()
        time.sleep(_REMAP_SECONDS)

    def _borrowed(self) -> list[int]:
        found = self._root.get_full_property(self._x.get_atom(_BORROWED), Xatom.CARDINAL)
        mapping = self._mapping() if found else {}
        # The user may have changed the layout since.
        return [code for code in found.value if len({*mapping[code]} - {0}) == 1] if found else []

    def _mapping(self) -> dict[int, Sequence[int]]:
        first, last = self._x.display.info.min_keycode, self._x.display.info.max_keycode
        rows = self._x.get_keyboard_mapping(first, last - first + 1)
        # Some toolkits take the lowest code for no key at all.
        return dict(enumerate(rows[1:], first + 1))

    def _layout(self) -> dict[int, _Stroke]:
        layout: dict[int, _Stroke] = {}
        for code, keysyms in self._mapping().items():
            for shifted in (False, True):
                layout.setdefault(keysyms[shifted], _Stroke(code, shifted))
        return layout

    def _active_layout(self) -> dict[int, _Stroke]:
        """While a second layout is switched on, only the keys that all layouts share will do."""
        layout = self._layout()
        if self._root.query_pointer().mask & _GROUP_MASK:
            shared = {_keysym(name) for name in NAMED}
            return {keysym: stroke for keysym, stroke in layout.items() if keysym in shared}
        return layout

    def _find(self, layout: dict[int, _Stroke], modifier: Modifier) -> int:
        if stroke := layout.get(_keysym(modifier)):
            return stroke.code
        raise FleetError(f"The keyboard layout has no {modifier} key.")

    @contextmanager
    def _ready(self) -> Iterator[None]:
        """Caps Lock and Shift Lock are off in the meantime."""
        self._root.change_property(self._x.get_atom(_TYPIST), Xatom.CARDINAL, 32, [self._mark])
        self._focus.prepare_for_keys()
        locks = self._lock_keys(self._root.query_pointer().mask)
        self._tap(*locks)
        try:
            state = self._root.query_pointer().mask
            if stuck := [name for mask, name in _LOCKS.items() if state & mask]:
                raise FleetError(
                    f"Typing stopped, as {stuck[0]} is on and would change the keys. "
                    "Ask the user to release it."
                )
            yield
        finally:
            self._tap(*locks)

    def _lock_keys(self, state: int) -> list[int]:
        """The keys that switch the locks that are on."""
        codes = []
        if state & X.LockMask:
            codes += [code for code in self._x.get_modifier_mapping()[X.LockMapIndex] if code][:1]
        if state & X.ShiftMask and (key := self._layout().get(XK.string_to_keysym("Shift_Lock"))):
            codes.append(key.code)
        return codes

    def _tap(self, *codes: int) -> None:
        # Presses and releases leave in one write, so not even a kill leaves a key down.
        with self._down(codes):
            pass

    @contextmanager
    def _down(self, codes: Sequence[int]) -> Iterator[None]:
        for code in codes:
            self._x.xtest_fake_input(X.KeyPress, code)
        try:
            yield
        finally:
            for code in reversed(codes):
                self._x.xtest_fake_input(X.KeyRelease, code)
