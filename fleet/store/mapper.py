"""Maps records to rows. An assignment is saved with its transaction, or undone with it."""

import dataclasses
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast, get_type_hints
from weakref import WeakValueDictionary

import msgspec

from fleet.core import records
from fleet.core.records import Record, Tracked
from fleet.store.database import explain

R = TypeVar("R", bound=Record)

# A statement for each row would cost three times as much.
_ROWS_AT_ONCE = 500

_TABLE_NAMES: dict[type[Record], str] = {
    records.Project: "projects",
    records.WorkerRecord: "workers",
    records.Task: "tasks",
    records.Attempt: "attempts",
    records.Note: "notes",
    records.Launch: "launches",
    records.JobRecord: "jobs",
    records.Entry: "inbox",
    records.Rule: "rules",
    records.Hold: "holds",
    records.Peer: "peers",
}


def _to_json(value: object) -> str | None:
    # The standard library can carry half a surrogate pair, which a model may write.
    return None if value is None else json.dumps(value, default=msgspec.to_builtins)


class _Table:
    def __init__(self, kind: type[Record], name: str) -> None:
        self.name = name
        self.columns = [field.name for field in dataclasses.fields(kind)]
        self.readers: dict[str, Callable[[Any], Any]] = {}
        self.json_columns: set[str] = set()
        hints = get_type_hints(kind)
        for column in self.columns:
            self._choose_codec(column, hints[column])
        quoted = ", ".join(f'"{column}"' for column in self.columns)
        self.select = f"SELECT {quoted} FROM {name} WHERE "
        self.insert = (
            f"INSERT INTO {name} ({quoted}) VALUES (NULL{', ?' * (len(self.columns) - 1)})"
        )

    def _choose_codec(self, column: str, hint: Any) -> None:
        shape = msgspec.inspect.type_info(hint)
        if isinstance(shape, msgspec.inspect.UnionType):
            shape = shape.types[0]
        match shape:
            case msgspec.inspect.BoolType():
                self.readers[column] = bool
            case msgspec.inspect.EnumType(cls=kind):
                self.readers[column] = kind
            case (
                msgspec.inspect.StructType()
                | msgspec.inspect.DataclassType()
                | msgspec.inspect.ListType()
                | msgspec.inspect.DictType()
            ):
                self.json_columns.add(column)
                self.readers[column] = lambda text: msgspec.convert(json.loads(text), hint)

    def values(self, record: Record, columns: Sequence[str]) -> list[Any]:
        fields, encoded = vars(record), self.json_columns
        return [_to_json(fields[name]) if name in encoded else fields[name] for name in columns]


_TABLES = {kind: _Table(kind, name) for kind, name in _TABLE_NAMES.items()}


class Mapper:
    """One object stands for each row, for as long as anybody holds it."""

    def __init__(self, connection: sqlite3.Connection, path: str = "the store") -> None:
        self._connection = connection
        self._path = path
        self._loaded: WeakValueDictionary[tuple[type, int], Record] = WeakValueDictionary()
        self._unsaved: dict[Record, set[str]] = {}
        self._deferred: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._undo: list[Callable[[], object]] | None = None

    def close(self) -> None:
        self._connection.close()

    @property
    def in_transaction(self) -> bool:
        return self._undo is not None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        undo: list[Callable[[], object]] = []
        self._undo = undo
        try:
            self.execute("BEGIN")
            yield
            self.execute("COMMIT")
        except BaseException:
            self._undo_since(undo, 0)
            self._connection.rollback()
            raise
        finally:
            self._undo = None

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction that can fail by itself."""
        undo = self._undo
        assert undo is not None
        self.execute("SAVEPOINT part")
        mark = len(undo)
        try:
            yield
        except BaseException:
            self._undo_since(undo, mark)
            self._undo = undo
            # A full disk may have ended the whole transaction already.
            if self._connection.in_transaction:
                self.execute("ROLLBACK TO part")
            raise
        self.execute("RELEASE part")

    def _undo_since(self, undo: list[Callable[[], object]], mark: int) -> None:
        self._undo = None
        self._unsaved.clear()
        self._deferred.clear()
        while len(undo) > mark:
            undo.pop()()

    def on_rollback(self, step: Callable[[], object]) -> None:
        assert self._undo is not None, "a change outside a transaction"
        self._undo.append(step)

    def track(self, subject: Tracked) -> None:
        """From now on, a rollback undoes assignments to `subject` too."""
        vars(subject)["on_assign"] = self._assigned

    def execute(self, sql: str, *parameters: object) -> list[Any]:
        try:
            self._save()
            return self._connection.execute(sql, parameters).fetchall()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise explain(error, self._path) from None

    def execute_later(self, sql: str, *parameters: object) -> None:
        """Batch a statement with its like. They run before any other."""
        self._deferred[sql].append(parameters)

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.execute(sql, *parameters)
        return rows[0][0] if rows else None

    def select(self, kind: type[R], condition: str, *parameters: object) -> list[R]:
        table = _TABLES[kind]
        return [
            self._load(kind, table, row)
            for row in self.execute(table.select + condition, *parameters)
        ]

    def first(self, kind: type[R], condition: str, *parameters: object) -> R | None:
        return next(iter(self.select(kind, condition + " LIMIT 1", *parameters)), None)

    def get(self, kind: type[R], id: int | None) -> R | None:
        if id is None:
            return None
        return cast(R | None, self._loaded.get((kind, id))) or self.first(kind, "id = ?", id)

    def insert(self, record: R) -> R:
        table = _TABLES[type(record)]
        values = table.values(record, table.columns[1:])
        record.id = self.value(table.insert + " RETURNING id", *values)
        key = (type(record), record.id)
        self.on_rollback(lambda: self._loaded.pop(key, None))
        self._loaded[key] = record
        self.track(record)
        return record

    def insert_copies(self, record: Record, column: str, values: Sequence[object]) -> range:
        """Rows like `record` but for one column, and their ids. SQLite does the copying."""
        table = _TABLES[type(record)]
        kept = ", ".join(f'"{name}"' for name in table.columns[1:] if name != column)
        for start in range(0, len(values), _ROWS_AT_ONCE):
            batch = values[start : start + _ROWS_AT_ONCE]
            self.execute(
                f'INSERT INTO {table.name} ("{column}", {kept}) SELECT column1, {kept} '
                f"FROM {table.name} CROSS JOIN (VALUES {', '.join(['(?)'] * len(batch))}) "
                "WHERE id = ?",
                *(*batch, record.id),
            )
        last = self.value(f"SELECT max(id) FROM {table.name}")
        return range(last - len(values) + 1, last + 1)

    def delete(self, record: Record) -> None:
        self.execute(f"DELETE FROM {_TABLES[type(record)].name} WHERE id = ?", record.id)
        key = (type(record), record.id)
        self._loaded.pop(key, None)
        self.on_rollback(lambda: self._loaded.__setitem__(key, record))

    def _load(self, kind: type[R], table: _Table, row: Sequence[Any]) -> R:
        if (known := self._loaded.get((kind, row[0]))) is not None:
            return cast(R, known)
        record = kind.__new__(kind)
        fields = vars(record)
        fields.update(zip(table.columns, row, strict=True))
        for column, read in table.readers.items():
            if fields[column] is not None:
                fields[column] = read(fields[column])
        self._loaded[kind, record.id] = record
        self.track(record)
        return record

    def _assigned(self, subject: Tracked, name: str) -> None:
        is_record = isinstance(subject, Record)
        if is_record or self.in_transaction:
            old = getattr(subject, name)
            self.on_rollback(lambda: vars(subject).__setitem__(name, old))
        if isinstance(subject, Record):
            self._unsaved.setdefault(subject, set()).add(name)

    def _save(self) -> None:
        while self._deferred:
            self._connection.executemany(*self._deferred.popitem())
        while self._unsaved:
            record = next(iter(self._unsaved))
            table, columns = _TABLES[type(record)], sorted(self._unsaved.pop(record))
            assignments = ", ".join(f'"{column}" = ?' for column in columns)
            self._connection.execute(
                f"UPDATE {table.name} SET {assignments} WHERE id = ?",
                [*table.values(record, columns), record.id],
            )
