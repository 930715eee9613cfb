"""Send a classifier, transition system or spec to a process that has no shared file system."""

import hashlib
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any, Self

from pluggable_parser.core.files import hash_file, open_atomic_output
from pluggable_parser.core.registry import Registry, get_plugin_file


@dataclass(frozen=True)
class PortableValue:
    """An option value: a name or picklable object, or a file's path together with its `content`."""

    value: Any
    content: bytes | None = None
    class_suffix: str = ""  # for a plug-in file, `:Class`

    @classmethod
    def from_file(cls, path: Path, class_suffix: str = "") -> Self:
        return cls(str(path.resolve()), path.read_bytes(), class_suffix)

    @classmethod
    def from_class(cls, choice: Any, registry: Registry) -> Self:
        """Wrap `choice`: a name in `registry`, a `file.py:Class` string, a class or an instance."""
        if isinstance(choice, str):
            if file := get_plugin_file(choice):
                return cls.from_file(file, ":" + choice.rpartition(":")[2])
            return cls(registry.registered.get(choice, choice))
        return cls(choice)

    def resolve_value(self, temp_directory: Path) -> Any:
        """Return the value to pass to `train`.

        A file is used at its original path if it exists there unchanged. Otherwise it is written
        under `temp_directory`.
        """
        if self.content is None:
            return self.value
        path = Path(self.value)
        if not (path.is_file() and path.read_bytes() == self.content):
            path = temp_directory / hashlib.sha256(self.content).hexdigest()[:16] / path.name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with open_atomic_output(path) as file:
                    file.write(self.content)
        return f"{path}{self.class_suffix}"


def compute_code_fingerprint(cls: type) -> list[object]:
    """Return a value that changes when `cls` or one of its base classes is edited."""
    fingerprint: list[object] = []
    for base_class in cls.__mro__:
        file = Path(getattr(sys.modules.get(base_class.__module__), "__file__", None) or "")
        if (
            base_class.__module__ != "__main__"
            and file.is_file()
            and "<locals>" not in base_class.__qualname__
        ):
            fingerprint.append((base_class.__qualname__, hash_file(file)))
            continue
        # Use the members: a notebook has no file, and the rest of a script is irrelevant.
        for name, member in vars(base_class).items():
            if inspect.isfunction(member):
                fingerprint.append((name, _describe_bytecode(member.__code__)))
            elif isinstance(member, int | float | str):
                fingerprint.append((name, member))
    return fingerprint


def _describe_bytecode(code: CodeType) -> list[object]:
    constants = [
        _describe_bytecode(constant) if isinstance(constant, CodeType) else repr(constant)
        for constant in code.co_consts
    ]
    return [code.co_code, code.co_names, constants]
