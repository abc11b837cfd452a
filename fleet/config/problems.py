"""Collects what is wrong with a project's files, so that one error can list it all."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from fleet.core.errors import UsageError

Item = TypeVar("Item")


@dataclass(frozen=True)
class Place:
    """A spot in a file. All places derived from one share its list of problems."""

    file: str
    path: str = ""
    problems: dict[tuple[str, str], str] = field(default_factory=dict)

    def in_file(self, file: str) -> "Place":
        return Place(file, "", self.problems)

    def at(self, path: str) -> "Place":
        return Place(self.file, path, self.problems)

    def key(self, name: str) -> "Place":
        shown = name if _harmless(name) else f"{name[:3]!r}…"
        return self.at(f"{self.path or '$'}.{shown}")

    def item(self, index: int) -> "Place":
        return self.at(f"{self.path}[{index}]")

    def each(self, items: Sequence[Item]) -> Iterator[tuple["Place", Item]]:
        """The items of the list at this place, less those already reported as malformed."""
        return ((self.item(index), item) for index, item in enumerate(items) if item is not None)

    def report(self, cause: str) -> None:
        # A second complaint about one place would only follow from the first.
        self.problems.setdefault((self.file, self.path), cause)

    @property
    def has_problems(self) -> bool:
        """Whether the newest problem is in this file."""
        return bool(self.problems) and next(reversed(self.problems))[0] == self.file

    def raise_problems(self, subject: str = "The config", most: int | None = None) -> None:
        lines = [
            ": ".join(filter(None, (file, path, cause)))
            for (file, path), cause in self.problems.items()
        ]
        if len(lines) > 1:
            shown = lines[:most]
            more = [f"and {len(lines) - len(shown):,} more"] if shown != lines else []
            raise UsageError("\n  ".join([f"{subject} has {len(lines):,} errors:", *shown, *more]))
        if lines:
            raise UsageError(lines[0])


def quoted(word: str) -> str:
    """`word` for a message, unless it could be a key that was pasted in the wrong place."""
    return f'"{word}"' if _harmless(word) else "(not shown)"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_spelling = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:100].lower(), by_spelling, n=1)
    return by_spelling[close[0]] if close else None


def suggestion(word: str, choices: Collection[str], what: str) -> str:
    """The nearest of `choices`, or else all of them."""
    if meant := nearest(word, choices):
        return f'did you mean "{meant}"?'
    return f"the {what} are: {', '.join(choices) or 'none'}"


def _harmless(word: str) -> bool:
    is_variable = re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)+", word) is not None
    return word.isprintable() and not word.startswith("sk-") and (len(word) <= 24 or is_variable)
