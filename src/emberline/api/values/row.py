"""Row: a tuple whose fields have names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from emberline.errors import (
    PySparkAttributeError,
    PySparkKeyError,
    PySparkRuntimeError,
    PySparkTypeError,
    PySparkValueError,
)


class Row(tuple[Any, ...]):
    """A record read by position, name or attribute. A Row of names only is a maker of such records.

    >>> Person = Row("name", "age")
    >>> Person("Ada", 36)
    Row(name='Ada', age=36)
    >>> Row(name="Ada", age=36).age
    36
    """

    __fields__: Sequence[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Row:
        if args and kwargs:
            raise PySparkValueError("A Row takes values or keywords, not both.", errorClass="CANNOT_SET_TOGETHER")
        row = tuple.__new__(cls, args or kwargs.values())
        if kwargs:
            row.__dict__["__fields__"] = list(kwargs)
        return row

    def __call__(self, *args: Any) -> Row:
        if len(args) > len(self):
            raise PySparkValueError(
                f"{self!r} has too few fields for {len(args)} values.", errorClass="TOO_MANY_VALUES"
            )
        return _create_row(self, args)

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        """The fields by name. With `recursive`, rows inside them become dicts too."""
        if self._names is None:
            raise PySparkTypeError(f"{self!r} has no field names to be keys.", errorClass="CANNOT_CONVERT_TYPE")
        return dict(zip(self._names, map(_without_rows, self) if recursive else self, strict=False))

    @property
    def _names(self) -> Sequence[str] | None:
        return self.__dict__.get("__fields__")

    def __contains__(self, item: object) -> bool:
        return tuple.__contains__(self, item) if self._names is None else item in self._names

    def __getitem__(self, item: Any) -> Any:
        if not isinstance(item, str):
            return tuple.__getitem__(self, item)
        names = self._names or ()
        if item not in names:
            raise PySparkValueError(f"{self!r} has no field {item!r}.")
        if (position := names.index(item)) >= len(self):
            raise PySparkKeyError(f"{self!r} was given no value for {item!r}.", errorClass="KEY_NOT_EXISTS")
        return tuple.__getitem__(self, position)

    def __getattr__(self, item: str) -> Any:
        try:
            return tuple.__getitem__(self, self.__dict__["__fields__"].index(item))
        except (ValueError, LookupError):
            raise PySparkAttributeError(
                f"This Row has no field {item!r}.", errorClass="ATTRIBUTE_NOT_SUPPORTED"
            ) from None

    def __setattr__(self, key: str, value: Any) -> None:
        if key != "__fields__":
            raise PySparkRuntimeError("A Row is read-only. Make a new one from `asDict()`.", errorClass="READ_ONLY")
        self.__dict__[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return (type(self), tuple(self)) if self._names is None else (_create_row, (self._names, tuple(self)))

    def __repr__(self) -> str:
        if self._names is None:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(f'{name}={value!r}' for name, value in zip(self._names, self, strict=False))})"


def _create_row(fields: Sequence[str], values: Iterable[Any]) -> Row:
    """Has the name by which PySpark's pickles rebuild a row."""
    row = tuple.__new__(Row, values)
    row.__dict__["__fields__"] = fields
    return row


def _without_rows(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(recursive=True)
    if isinstance(value, list):
        return [_without_rows(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_rows(item) for key, item in value.items()}
    return value
