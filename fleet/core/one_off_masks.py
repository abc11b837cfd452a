"""Which parts of a session's values are masked, where, and by what."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import parse_qsl, unquote

from fleet.core.one_off_settings import Mask

# Masking a shorter string would garble ordinary text.
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|pass|credential", re.IGNORECASE)
_WORD_OR_OPTION = re.compile(r"[A-Z]?[a-z]+|--[a-z-]+")
_URL_USERINFO = re.compile(r"://([^/?#]+)@")


def masks_for(
    named_values: Iterable[tuple[str, str]], is_path: Callable[[str], bool]
) -> tuple[Mask, ...]:
    """Masking a plain word or a path, such as NODE_ENV's, would garble the log."""
    return tuple(
        Mask(text=text, name=name, everywhere=is_secret)
        for name, value in named_values
        for text, is_secret in dict.fromkeys(_parts(name, value, is_path))
        if len(text) >= SHORTEST_SECRET
    )


def credentials_in(url: str) -> Iterator[str]:
    """Its `user:password`, and the password alone, as written and as sent."""
    for userinfo in _URL_USERINFO.findall(url):
        password = userinfo.partition(":")[2]
        yield from (userinfo, password, unquote(password))


def _parts(name: str, value: str, is_path: Callable[[str], bool]) -> Iterator[tuple[str, bool]]:
    """Each text that may show up alone, and whether it is surely a secret."""
    is_secret = bool(_SECRET_NAME.search(name)) or value.startswith(("Bearer ", "Basic "))
    lines = [line.strip() for line in value.splitlines()]
    # Such as `--token=TOKEN` or `?key=TOKEN`.
    fields = [field for line in lines for field in parse_qsl(line.rpartition("?")[2])]
    for key, text in (*((name, whole) for whole in (value, *lines)), *fields):
        if is_secret or _SECRET_NAME.search(key):
            yield text, True
        elif not (_WORD_OR_OPTION.fullmatch(text) or is_path(text)):
            yield text, False
    if is_secret:
        yield from ((word, True) for word in value.split()[-1:])
    for word in value.split():
        # The password `postgres` is a word that other workers need.
        yield from ((text, not _WORD_OR_OPTION.fullmatch(text)) for text in credentials_in(word))


def masker(labels: Mapping[str, str]) -> Callable[[str], str]:
    """A function that replaces each key of `labels` with its value, the longest first."""
    if not labels:
        return str
    pattern = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: labels[found[0]], text)


def labels_of(masks: Iterable[Mask]) -> dict[str, str]:
    """A text with several names goes by the first."""
    return {mask.text: f"[${mask.name}]" for mask in reversed(list(masks))}
