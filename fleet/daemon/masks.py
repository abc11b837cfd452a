"""The secrets that are kept out of all that is stored."""

from collections.abc import Callable, Iterable

from fleet.core.one_off_masks import labels_of, masker
from fleet.core.one_off_settings import Mask


class Masks:
    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._sessions: dict[str, dict[Mask, None]] = {}
        self._maskers: dict[str | None, Callable[[str], str]] = {}

    def hide(self, keys: Iterable[str]) -> None:
        self._set_keys(self._keys.union(keys))

    def stop_hiding(self, keys: Iterable[str]) -> None:
        self._set_keys(self._keys.difference(keys))

    def hide_for(self, session: str, masks: Iterable[Mask]) -> None:
        """Its earlier values stay masked, since its conversation may still hold them."""
        known = self._sessions.get(session, {})
        if (wanted := known | dict.fromkeys(masks)) != known:
            self._sessions[session], self._maskers = wanted, {}

    def forget(self, session: str) -> None:
        if self._sessions.pop(session, None):
            self._maskers = {}

    def apply(self, text: str, worker: str | None) -> str:
        """`worker` is whose text it is. If that is unknown, it may be any session's."""
        if worker is not None and worker not in self._sessions:
            worker = ""
        if worker not in self._maskers:
            labels = labels_of(
                mask
                for session, masks in self._sessions.items()
                for mask in masks
                if mask.everywhere or worker in (None, session)
            )
            self._maskers[worker] = masker(labels | dict.fromkeys(self._keys, "[key]"))
        return self._maskers[worker](text)

    def _set_keys(self, keys: set[str]) -> None:
        if keys != self._keys:
            self._keys, self._maskers = keys, {}
