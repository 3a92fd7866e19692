"""Holds the arguments of public functions to their annotations.

So the signature is the one place that says what an argument may be. What merely looks otherwise is
converted, such as a NumPy integer or a `pd.Index`, and the rest is refused by its name.
"""

from __future__ import annotations

import collections.abc as abc
import functools
import inspect
import math
import os
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shoal._errors import InvalidError

# A plain `int` has 64 bits and a sign, as in C++.
Int32: TypeAlias = Annotated[int, range(-(2**31), 2**31)]
Count: TypeAlias = Annotated[int, range(2**31)]
Seed: TypeAlias = Annotated[int, range(2**64)]
Location: TypeAlias = str | os.PathLike[str]

_Checked = TypeVar("_Checked", bound=Callable[..., Any])

_UNFIT = object()


class _Kind(NamedTuple):
    description: str
    convert: Callable[[str, Any], Any]
    """Takes the argument's name and value. It gives _UNFIT for a value of another kind."""

    def take(self, name: str, value: object) -> Any:
        converted = self.convert(name, value)
        if converted is _UNFIT:
            raise InvalidError(f"{name} must be {self.description}, but is {shown(value)}")
        return converted


def checked(target: _Checked) -> _Checked:
    """For a function, or for a class's constructor and public methods."""
    if not isinstance(target, type):
        return typing.cast(_Checked, _with_checks(target))
    for name, member in list(vars(target).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, classmethod):
            setattr(target, name, classmethod(_with_checks(member.__func__)))
        elif inspect.isfunction(member):
            setattr(target, name, _with_checks(member))
    return target


def paths_in(name: str, data: Any) -> list[str] | None:
    """None unless the data is a path, or a list or an iterator of them."""
    entries = list(data) if isinstance(data, list | tuple | types.GeneratorType | map) else [data]
    if not all(isinstance(entry, str | os.PathLike) for entry in entries):
        return None
    return [_PATH.take(name, entry) for entry in entries]


def shown(value: object) -> str:
    """A table or an array is too long for a message, so it goes by its type."""
    text = repr(value) if value is None or isinstance(value, str | int | float) else ""
    return text if 0 < len(text) <= 80 else f"of the type {type(value).__name__}"


def items_of(value: Any) -> list[Any] | None:
    """Those of a list, or of whatever else has them in an order. Otherwise None."""
    if isinstance(value, abc.Set) and not isinstance(value, abc.MappingView):
        return None
    if isinstance(value, str | bytes | abc.Mapping) or hasattr(value, "columns"):
        return None
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(value, method):
            items = getattr(value, method)()
            return items if isinstance(items, list) else None
    return list(value) if isinstance(value, abc.Iterable) else None


def _with_checks(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    in_order = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    rest = next((one.name for one in parameters if one.kind is one.VAR_POSITIONAL), None)

    @functools.cache  # An annotation may name a class that is defined further down.
    def kinds() -> dict[str | None, _Kind]:
        hints = typing.get_type_hints(function, include_extras=True)
        return {name: _kind_of(hint) for name, hint in hints.items() if name != "return"}

    @functools.wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        known, given = kinds(), list(positional)
        for place, value in enumerate(given):
            name = in_order[place] if place < len(in_order) else rest
            if name in known:
                given[place] = known[name].take(str(name), value)
        for name in named.keys() & known.keys():
            named[name] = known[name].take(name, named[name])
        return function(*given, **named)

    return call


def _kind_of(hint: Any) -> _Kind:
    members = _members(hint)
    # Only the function knows which arrays it can take. See _arrays.py.
    if hint is Any or any(set(_members(own)) <= set(members) for own in (ArrayLike, DTypeLike)):
        return _Kind("anything", lambda _, value: value)
    if os.PathLike[str] in members:
        return _any_of([_PATH, *(_kind_of(m) for m in members if m not in _members(Location))])
    if len(members) > 1:
        return _any_of([_kind_of(member) for member in members])
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _whole_number(arguments[1])
    if origin is Literal:
        return _one_of(arguments)
    if origin is tuple and arguments[-1] is not ...:
        return _tuple_of([_kind_of(argument) for argument in arguments])
    if origin in (abc.Sequence, tuple):
        return _list_of(_kind_of(arguments[0]), keeps_lists=origin is abc.Sequence)
    if origin is abc.Mapping:
        return _dict_of(*map(_kind_of, arguments))
    if origin in _PLAIN:
        return _PLAIN[origin]
    description = _DESCRIPTIONS.get(origin, f"of the type {origin.__name__}")
    return _Kind(description, lambda _, value: value if isinstance(value, origin) else _UNFIT)


def _members(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _any_of(kinds: list[_Kind]) -> _Kind:
    def convert(name: str, value: object) -> object:
        for kind in kinds:
            if (converted := kind.convert(name, value)) is not _UNFIT:
                return converted
        return _UNFIT

    return _Kind(" or ".join(kind.description for kind in kinds), convert)


def _one_of(choices: tuple[str, ...]) -> _Kind:
    return _Kind(
        f"one of {', '.join(choices)}",
        lambda _, value: value if isinstance(value, str) and value in choices else _UNFIT,
    )


def _list_of(item: _Kind, *, keeps_lists: bool) -> _Kind:
    def convert(name: str, value: object) -> object:
        is_one_name = isinstance(value, str) and item.convert(name, value) is not _UNFIT
        items = [value] if is_one_name else items_of(value)
        if items is None:
            return _UNFIT
        taken = [item.take(f"{name}[{place}]", one) for place, one in enumerate(items)]
        return taken if keeps_lists and isinstance(value, list) else tuple(taken)

    return _Kind("a list", convert)


def _tuple_of(kinds: list[_Kind]) -> _Kind:
    def convert(name: str, value: object) -> object:
        if not isinstance(value, tuple | list) or len(value) != len(kinds):
            return _UNFIT
        return tuple(kind.take(f"{name}[{at}]", value[at]) for at, kind in enumerate(kinds))

    return _Kind(f"a tuple of {len(kinds)}", convert)


def _dict_of(keys: _Kind, values: _Kind) -> _Kind:
    def convert(name: str, given: object) -> object:
        if not isinstance(given, abc.Mapping):
            return _UNFIT
        return {
            keys.take(f"a key of {name}", key): values.take(f"{name}[{key!r}]", value)
            for key, value in given.items()
        }

    return _Kind("a dict", convert)


def _whole_number(bounds: range) -> _Kind:
    def convert(name: str, given: object) -> object:
        number = _python_scalar(given)
        if isinstance(number, float) and number.is_integer():  # Such as 1e6.
            number = int(number)
        if isinstance(number, bool) or not isinstance(number, int):
            return _UNFIT
        if int(number) not in bounds:
            raise InvalidError(f"{name} must be from {bounds[0]} to {bounds[-1]}, but is {number}")
        return int(number)

    return _Kind("a whole number", convert)


def _python_scalar(value: Any) -> object:
    """From one of NumPy or PyTorch."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _number(_: str, given: object) -> object:
    number = _python_scalar(given)
    is_number = isinstance(number, int | float) and not isinstance(number, bool)
    return number if is_number and not math.isnan(typing.cast(float, number)) else _UNFIT


def _truth(_: str, value: object) -> object:
    is_truth = isinstance(value, int | np.integer | np.bool_) and value in (0, 1)
    return bool(value) if is_truth else _UNFIT


def _text(_: str, value: object) -> object:
    return value if isinstance(value, str) and "\0" not in value else _UNFIT


def _path(name: str, value: object) -> object:
    if not isinstance(value, str | bytes | os.PathLike) or not os.fspath(value):
        return _UNFIT
    # A Path would turn the slashes of a URL into one.
    return _text(name, os.path.expanduser(os.fsdecode(value)))  # noqa: PTH111


_PATH = _Kind("a path", _path)
_PLAIN: dict[object, _Kind] = {
    int: _whole_number(range(-(2**63), 2**63)),
    float: _Kind("a number", _number),
    bool: _Kind("True or False", _truth),
    str: _Kind("text", _text),
}
_DESCRIPTIONS: dict[object, str] = {
    types.NoneType: "None",
    abc.Callable: "a function",
    abc.Iterable: "a list or an iterator",
}
