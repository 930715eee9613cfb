"""Encode the containers that skops cannot save, such as a `Counter` or a dict with tuple keys."""

from collections import Counter, OrderedDict, defaultdict
from typing import Any

import numpy as np

_TYPE_KEY = "$container"
_SETS = {"set": set, "frozenset": frozenset}
_MAPPINGS = {
    "dict": dict,
    "Counter": Counter,
    "OrderedDict": OrderedDict,
    "defaultdict": defaultdict,
}
_FACTORIES = {**_SETS, **_MAPPINGS, "list": list, "int": int, "float": float, "str": str}


def encode_containers(value: Any) -> Any:
    """Convert `value` recursively, so that it has only lists, tuples and dicts with string keys."""
    value_type = type(value)
    if value_type in (list, tuple):
        return value_type(map(encode_containers, value))
    if value_type is dict and all(type(key) is str and key != _TYPE_KEY for key in value):
        return {key: encode_containers(item) for key, item in value.items()}
    if value_type in _SETS.values():
        return {_TYPE_KEY: value_type.__name__, "keys": _encode_items(value)}
    if value_type in _MAPPINGS.values():
        factory: Any = getattr(value, "default_factory", None)
        return {
            _TYPE_KEY: value_type.__name__,
            "keys": _encode_items(value),
            "values": _encode_items(value.values()),
            "factory": factory.__name__ if factory in _FACTORIES.values() else factory,
        }
    return value


def decode_containers(value: Any) -> Any:
    """Return `value` with the containers that `encode_containers` encoded restored."""
    if type(value) in (list, tuple):
        return type(value)(map(decode_containers, value))
    if type(value) is not dict:
        return value
    if _TYPE_KEY not in value:
        return {key: decode_containers(item) for key, item in value.items()}
    keys = map(decode_containers, value["keys"])
    if value[_TYPE_KEY] in _SETS:
        return _SETS[value[_TYPE_KEY]](keys)
    mapping = _MAPPINGS[value[_TYPE_KEY]]()
    if factory := value["factory"]:
        mapping.default_factory = _FACTORIES[factory] if isinstance(factory, str) else factory
    for key, item in zip(keys, map(decode_containers, value["values"]), strict=True):
        mapping[key] = item
    return mapping


def _encode_items(values: Any) -> list[Any]:
    """Encode `values`. NumPy scalars become Python numbers: skops writes a file per scalar."""
    return [
        item.item() if isinstance(item, np.number) else encode_containers(item) for item in values
    ]
