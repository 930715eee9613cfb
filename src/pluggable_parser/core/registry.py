"""Find a class by name: built in, registered, installed as an entry point, or an import path."""

import hashlib
import importlib
import importlib.util
import shlex
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pluggable_parser.errors import ModelError, PluginError, UserError, format_unknown_name

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

PLUGIN_MODULE_PREFIX = "pparse_plugin_"
SCIKIT_LEARN = "sklearn"  # in `trusted`, it allows a model to contain scikit-learn objects


class Registry:
    """The classes of one `kind`. Built-in classes are import paths, and load on first use."""

    def __init__(
        self,
        kind: str,
        group: str,
        built_in: Mapping[str, str],
        internal: Mapping[str, str] | None = None,
    ) -> None:
        """Create a registry for the entry point `group`.

        `internal` has the built-in classes that a model may contain but users cannot select.
        """
        self.internal = internal or {}
        self.kind = kind
        self.group = group
        self.built_in = built_in
        self.registered: dict[str, type] = {}

    def register[Class: type](self, name: str) -> Callable[[Class], Class]:
        """Return a decorator that registers a class as `name`, overriding any built-in class."""
        if not isinstance(name, str) or not name or ":" in name:
            raise UserError(
                f"{self.kind} name must be a non-empty string without ':', got {name!r}"
            )

        def register_class(cls: Class) -> Class:
            self.registered[name] = cls
            return cls

        return register_class

    def list_names(self) -> list[str]:
        """Return the built-in, registered and installed names, without duplicates."""
        return list(
            dict.fromkeys([*self.built_in, *self.registered, *self._get_entry_points().names])
        )

    def find_class(self, name: str, extra_names: Collection[str] = ()) -> type[Any]:
        """Return the class for a `name` or import path. An error also suggests `extra_names`."""
        if name in self.registered:
            return self.registered[name]
        if name in self.built_in or ":" in name:
            return import_class(self.built_in.get(name, name))
        for entry in self._get_entry_points().select(name=name):
            return import_class(entry.value)
        message = format_unknown_name(self.kind, name, [*self.list_names(), *extra_names])
        raise UserError(f"{message}; or a class, as package.module:Class or file.py:Class")

    def make_reference(self, cls: Any) -> dict[str, str]:
        """Return the reference to `cls` that a model file stores.

        A built-in class has only a stable name, so that its module can move. A plug-in has its
        registered name, if any, and its import path. A class from a file also has its module
        name, which distinguishes files with the same name.
        """
        path = get_import_path(cls)
        for name, candidate in {**self.built_in, **self.internal}.items():
            if candidate == path:
                return {"name": name}
        names = [name for name, candidate in self.registered.items() if candidate is cls]
        names = names or [entry.name for entry in self._get_entry_points() if entry.value == path]
        module = {"module": cls.__module__} if get_plugin_file(path) else {}
        return {"name": names[0] if names else "", "path": path, **module}

    def is_built_in(self, cls: type) -> bool:
        return get_import_path(cls) in (*self.built_in.values(), *self.internal.values())

    def is_trusted(self, reference: Mapping[str, str], trusted: Collection[str]) -> bool:
        """Return whether `reference` may be loaded. A model file alone never authorises that."""
        return self._find_trusted_source(reference, trusted) is not None

    def resolve_reference(self, reference: Mapping[str, str], trusted: Collection[str]) -> Any:
        """Import the object that `reference` names, or raise `ModelError` if it is untrusted."""
        source = self._find_trusted_source(reference, trusted)
        if source is None:
            raise make_untrusted_error([reference["path"]])
        try:
            return self.find_class(source) if ":" not in source else import_object(source)
        except UserError as error:
            raise ModelError(str(error)) from None

    def _find_trusted_source(
        self, reference: Mapping[str, str], trusted: Collection[str]
    ) -> str | None:
        """Return the name or import path to load `reference` from, or `None` if it is untrusted."""
        name, path = reference["name"], reference.get("path")
        built_in_paths = {**self.built_in, **self.internal}
        if name in built_in_paths and (path is None or path.startswith("pluggable_parser.")):
            return built_in_paths[name]
        path = reference["path"]
        # A plug-in's file may have moved; it is loaded from the path in `trusted`.
        candidates = [entry for entry in trusted if Path(entry).name == Path(path).name]
        if candidates and get_plugin_file(path):
            return _select_trusted_file(reference, candidates)
        # The same applies to a module that is not on `sys.path`.
        candidates += [entry for entry in trusted if Path(entry).name.replace(".py:", ":") == path]
        # Two files with the same name may also register their classes under the same name.
        cls = self.registered.get(name)
        if cls and get_plugin_file(get_import_path(cls)) and not _is_same_module(cls, reference):
            return None
        if name in self.registered or (name not in built_in_paths and name in self.list_names()):
            return name
        registered_names = [
            name
            for name, cls in self.registered.items()
            if get_import_path(cls) == path and _is_same_module(cls, reference)
        ]
        return next(iter(registered_names + candidates), None)

    def _get_entry_points(self) -> EntryPoints:
        from importlib.metadata import entry_points

        return entry_points(group=self.group)


def _is_same_module(cls: type, reference: Mapping[str, str]) -> bool:
    return reference.get("module", cls.__module__) == cls.__module__


def _select_trusted_file(reference: Mapping[str, str], candidates: list[str]) -> str:
    """Return the one of `candidates`, which share a file name, that the model was trained with."""
    candidates_by_module = {
        _make_module_name(file, file.read_bytes()): candidate
        for candidate in reversed(candidates)
        if (file := get_plugin_file(candidate)) and file.is_file()
    }
    if "module" in reference:
        matches = [
            candidate
            for module, candidate in candidates_by_module.items()
            if module == reference["module"]
        ]
    else:  # older models store the path that the user specified instead
        stored_path = Path(reference["path"]).resolve()
        matches = [
            candidate for candidate in candidates if Path(candidate).resolve() == stored_path
        ]
    if not matches and len(candidates_by_module) > 1:
        raise ModelError(
            f"cannot determine which of {' and '.join(candidates)} this model was trained with, "
            "as that file has changed or moved since. Trust only the correct file"
        )
    return [*matches, *candidates_by_module.values(), *candidates][0]


def make_untrusted_error(names: Collection[str]) -> ModelError:
    """Return the error for a model that requires `names` to be trusted, with the options to add."""
    options = " ".join(f"--trust {shlex.quote(name)}" for name in names)
    trust_hint = f"add {options} (in Python, trusted={list(names)!r})"
    if list(names) == [SCIKIT_LEARN]:
        return ModelError(
            "this model contains scikit-learn objects, whose compiled code does not validate their "
            f"state. If you trust the model's source, {trust_hint}"
        )
    if any(name.startswith("__main__:") or "<locals>" in name for name in names):
        return ModelError(
            f"this model needs {', '.join(names)}, from the program that trained it. Define and "
            f"register that class before loading, or define it and pass trusted={list(names)!r}"
        )
    path_hint = (
        ". For a file in another directory, specify its path"
        if any(map(get_plugin_file, names))
        else ""
    )
    return ModelError(
        f"this model needs code that is neither built in nor registered. If you trust the model "
        f"and that code, {trust_hint}{path_hint}"
    )


def get_import_path(cls: type) -> str:
    """Return `module:Class` or `./file.py:Class`. A model must not store directory names."""
    file = getattr(sys.modules.get(cls.__module__), "__given_as__", None)
    return f"{f'./{file.name}' if file else cls.__module__}:{cls.__qualname__}"


def get_local_import_path(reference: Mapping[str, str]) -> str:
    """Return the import path, with directories, of a `reference` that this process created."""
    location, _, name = reference["path"].rpartition(":")
    module = sys.modules.get(reference.get("module", ""))
    return f"{getattr(module, '__given_as__', location)}:{name}"


def get_plugin_file(path: str) -> Path | None:
    """Return the file of an import `path` of the form `file.py:Class`, else `None`."""
    location = path.rpartition(":")[0]
    return Path(location) if location.endswith(".py") else None


def make_importable(target: Any, name: str) -> bool:
    """Make `name` (`module.Class`) resolve to `target` if possible, and return whether it does.

    Only the module names of plug-in files may differ: a model stores the module name that the file
    had when the model was saved, and any edit changes that name.
    """
    module, _, attribute = name.rpartition(".")
    are_plugin_files = module.startswith(PLUGIN_MODULE_PREFIX) and target.__module__.startswith(
        PLUGIN_MODULE_PREFIX
    )
    if are_plugin_files:
        sys.modules[module] = sys.modules[target.__module__]
    return bool(attribute == target.__name__ and (are_plugin_files or module == target.__module__))


def import_class(path: str) -> type[Any]:
    """Import `path` like `import_object`, and raise `UserError` unless it is a class."""
    imported_object = import_object(path)
    if not isinstance(imported_object, type):
        raise UserError(f"{path} is not a class")
    return imported_object


def import_object(path: str) -> Any:
    """Import and return the object at `path`: `package.module:name` or `file.py:name`."""
    location, _, name = path.rpartition(":")
    if location.endswith(".py") and not Path(location).is_file():
        raise UserError(f"cannot import {path}: the file {location} does not exist")
    if not location.endswith(".py") and not all(map(str.isidentifier, location.split("."))):
        raise UserError(f"cannot import {path}: expected package.module:Class or file.py:Class")
    load_module = _import_file if location.endswith(".py") else importlib.import_module
    try:
        imported_object: Any = load_module(location)
    except ModuleNotFoundError as error:
        hint = (
            f"; for the file, write {location}.py:{name}"
            if Path(f"{location}.py").is_file()
            else ""
        )
        raise UserError(f"cannot import {path}: {error}{hint}") from None
    except Exception as error:
        raise PluginError(f"the plug-in {location} failed while it was imported") from error
    for part in name.split("."):
        if not hasattr(imported_object, part):
            class_names = [
                key for key, value in vars(imported_object).items() if isinstance(value, type)
            ]
            raise UserError(
                f"cannot import {path}: {format_unknown_name('class', part, class_names)}"
            )
        imported_object = getattr(imported_object, part)
    return imported_object


def _make_module_name(file: Path, source: bytes) -> str:
    """Return a module name that depends on the name and `source` of `file`, not its directory."""
    return f"{PLUGIN_MODULE_PREFIX}{file.stem}_{hashlib.sha256(source).hexdigest()[:12]}"


def _import_file(location: str) -> ModuleType:
    """Execute the Python file at `location` as a module, unless it is imported and unchanged."""
    import cloudpickle

    path, specified_path = Path(location).resolve(), Path(location)
    source = path.read_bytes()
    name = _make_module_name(specified_path, source)
    cached_module = sys.modules.get(name)
    if cached_module and (cached_module.__name__, cached_module.__file__) == (name, str(path)):
        return cached_module
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None  # a .py file always has one
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module)["__given_as__"] = specified_path.absolute()
    try:
        # The loader would reuse stale bytecode if an edit preserved the size and mtime second.
        exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    cloudpickle.register_pickle_by_value(module)  # a worker process could not import it by name
    return module
