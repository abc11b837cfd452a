"""Makes text from a user or a model fit to show. Every command imports this, so it stays light."""

import re

# Not compiled here, as most commands meet no text that needs them.
_ESCAPE_SEQUENCE = r"""(?x)
      (?:\x1b\[|\x9b) [0-?]* [ -/]* [@-~]?                              # colours, cursor moves
    | (?:\x1b[]PX^_]|[\x90\x98\x9d-\x9f]) [^\x07\x1b\x9c\n]* (?:\x07|\x1b\\|\x9c)?  # links, titles
    | \x1b [ -/]* [0-~]?
"""
# Controls but tab and newline, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Keep the words, and drop all that could act on a terminal."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, "", re.sub(_ESCAPE_SEQUENCE, "", text))


def visible(text: str) -> str:
    """Spell out what `printable` drops, for text that the user is asked to approve."""
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int = 200) -> str:
    return shorten(" ".join(printable(text[: limit * 8]).split()), limit)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
