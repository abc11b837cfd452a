"""Each module here is a measure: its `measure(repeats)` yields rows of the table."""

import pkgutil

_FIRST = ("tasks", "commands", "bulk", "load", "memory", "rest")
_FOUND = (module.name for module in pkgutil.iter_modules(__path__))

MEASURES = {name: f"{__name__}.{name}" for name in (*_FIRST, *_FOUND)}
