"""What sets apart a worker that exists for one session, or for one conversation in an editor."""

from msgspec import Struct

SOURCE_TOKEN = "FLEET_SOURCE_TOKEN"
"""The variable in which the job that clones gets its token."""
SET_FOR_COMMANDS, UNSET_FOR_COMMANDS = "FLEET_SET_", "FLEET_UNSET_"
"""Prefixes under which a job gets a session's variables, so that they have no effect on git."""


class Clone(Struct, frozen=True, kw_only=True):
    """Where a session's repository comes from."""

    repo: str
    ref: str | None = None
    username: str | None = None
    """Set if it is fetched with a token, and then no other credential may be used."""
    identity_from: str | None = None
    """A folder whose git identity signs the commits, if the user has no global one."""


class OneOff(Struct, frozen=True, kw_only=True):
    like: str
    """The worker whose settings it started from."""
    clone: Clone | None = None
    brought: tuple[str, ...] = ()
    """The request's fields that only the daemon's memory holds, such as `apiKey`."""
    variables: tuple[str, ...] = ()
    """The names in the request's `env`."""
    title: str | None = None
    """Set for an editor's conversation."""


class Mask(Struct, frozen=True, kw_only=True):
    text: str
    name: str
    """Of the variable or the header that it comes from."""
    everywhere: bool
    """Whether it is masked in what other workers say too."""


class OneOffSecrets(Struct, frozen=True, kw_only=True):
    """Its secrets, besides the variables of its routes."""

    token: str | None = None
    masks: tuple[Mask, ...] = ()
