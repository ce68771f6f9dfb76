"""What a stored file's JSON must look like before anything trusts it, and the errors if it does not.

A shape is written like the value that it describes:

    str, bool, list, dict    any value of that type
    int, range(1, 9)         a whole number from 0 to 2^63 - 1, or in the range
    float                    a finite number
    [shape]                  a list of such values
    {"name": shape}          an object with at least these fields
    {str: shape}             an object with any fields
    Maybe(shape)             null or missing, or else that
    a function               any value for which it is true
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Maybe:
    shape: Any


def checked(value: Any, shape: Any, place: str = "") -> Any:
    """The value without the fields that its shape does not name. A ValueError names what does not fit."""
    if isinstance(shape, Maybe):
        return None if value is None else checked(value, shape.shape, place)
    if type(value) is type(shape) is list:
        return [checked(item, shape[0], f"{place}[{number}]") for number, item in enumerate(value)]
    if type(value) is type(shape) is dict:
        fields = dict.fromkeys(value, shape[str]) if str in shape else shape
        return {
            name: checked(value.get(name), inner, f"{place}.{name}".lstrip("."))
            for name, inner in fields.items()
        }
    if not _fits(value, shape):
        raise ValueError(f"{place[:200]!r} is missing or wrong" if place else "it holds something else")
    return value


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _fits(value: Any, shape: Any) -> bool:
    if shape is int:
        return type(value) is int and 0 <= value < 2**63
    if isinstance(shape, range):
        return type(value) is int and value in shape
    if shape is float:
        return is_number(value)
    if isinstance(shape, type):
        return type(value) is shape
    return callable(shape) and shape(value)
