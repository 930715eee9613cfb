"""Serialise a fitted classifier without pickle, and load it without running untrusted code.

A classifier with `to_arrays` is stored as those arrays. Any other is stored with skops.
"""

import inspect
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.protocol import is_from_scikit_learn
from pluggable_parser.classifiers.storage.containers import decode_containers, encode_containers
from pluggable_parser.classifiers.storage.sklearn_trust import (
    check_sklearn_trust,
    has_sklearn_type,
)
from pluggable_parser.core.arrays import SerializedState, require, validate_array
from pluggable_parser.core.registry import (
    SCIKIT_LEARN,
    get_import_path,
    make_importable,
    make_untrusted_error,
)
from pluggable_parser.errors import ModelError


def serialize_classifier(classifier: Any) -> SerializedState:
    """Return the state of the fitted `classifier`, or raise a `ModelError` if it is unsupported."""
    cls = type(classifier)
    try:
        if hasattr(classifier, "to_arrays"):
            arrays = classifier.to_arrays()
            if not CLASSIFIERS.is_built_in(cls):  # a built-in learner may nest its scorers
                arrays = {name: np.asarray(array) for name, array in arrays.items()}
                for name, array in arrays.items():
                    require(
                        array.dtype.kind in "biufSU",
                        f"array {name!r} has dtype {array.dtype}, expected numbers or text",
                    )
                require(
                    hasattr(cls, "from_arrays"), f"{cls.__name__} has to_arrays but no from_arrays"
                )
            return {"class": CLASSIFIERS.make_reference(cls), "arrays": arrays}
        return _store_with_skops(classifier)
    except ModelError:
        raise  # from a nested classifier
    except Exception as error:
        raise ModelError(
            f"the classifier {cls.__name__} cannot be saved: {error}. Keep only arrays, numbers, "
            "strings and estimators in it, or implement to_arrays and from_arrays"
        ) from error


def deserialize_classifier(
    stored: SerializedState, trusted: Collection[str], cls: Any = None
) -> Any:
    """Rebuild a classifier, or raise a `ModelError` that lists the names missing from `trusted`.

    If `cls` is passed, it is used as the classifier's class, and needs no trust.
    """
    class_references = [stored["class"]] if stored["class"] and cls is None else []
    references = [*class_references, *stored.get("types", {}).values()]
    untrusted_paths = [
        reference["path"]
        for reference in references
        if not CLASSIFIERS.is_trusted(reference, trusted)
    ]
    if "skops" in stored and SCIKIT_LEARN not in trusted and has_sklearn_type(stored["skops"]):
        untrusted_paths.append(SCIKIT_LEARN)
    if untrusted_paths:
        raise make_untrusted_error(list(dict.fromkeys(untrusted_paths)))
    if class_references:
        cls = CLASSIFIERS.resolve_reference(stored["class"], trusted)
    if "arrays" in stored:
        if "trusted" in inspect.signature(cls.from_arrays).parameters:  # it nests classifiers
            return cls.from_arrays(stored["arrays"], trusted)
        return cls.from_arrays(stored["arrays"])
    require(not hasattr(cls, "to_arrays"), f"{cls} has to_arrays, but its arrays are missing")
    return _restore_with_skops(stored, trusted, cls)


def _restore_with_skops(stored: SerializedState, trusted: Collection[str], cls: Any) -> Any:
    """Load a plug-in of class `cls` or, if that is `None`, a scikit-learn estimator."""
    from pluggable_parser.classifiers.storage import skops_safety

    check_sklearn_trust(cls, trusted)
    content = validate_array("skops", stored["skops"], np.uint8).tobytes()
    references = {
        name: stored["types"][name] for name in skops_safety.find_untrusted_types(content)
    }
    for name, reference in references.items():
        # The user trusted the path, so the name that skops imports must be the same object.
        resolved_class = CLASSIFIERS.resolve_reference(reference, trusted)
        require(
            make_importable(resolved_class, name),
            f"the stored type {name} does not match its reference {reference}",
        )
        check_sklearn_trust(resolved_class, trusted)
        # Loaded by skops, a built-in learner would bypass the validation that its kernels need.
        if (
            CLASSIFIERS.is_built_in(resolved_class)
            and hasattr(resolved_class, "to_arrays")
            and get_import_path(resolved_class) not in trusted
        ):
            raise make_untrusted_error([get_import_path(resolved_class)])
    state = skops_safety.load_state(content, list(references), stored["scikit-learn"])
    if cls is None:
        require(
            is_from_scikit_learn(state),
            f"the stored object has type {type(state).__name__}, expected a scikit-learn estimator",
        )
        return state
    classifier, state = object.__new__(cls), decode_containers(state)
    if hasattr(classifier, "__setstate__"):
        classifier.__setstate__(state)
    else:
        # For a class with __slots__, the state is a tuple of two dicts.
        for attributes in state if isinstance(state, tuple) else [state]:
            for name, value in (attributes or {}).items():
                object.__setattr__(classifier, name, value)
    return classifier


def _store_with_skops(classifier: Any) -> SerializedState:
    """Dump `classifier`, with a reference to each type that skops does not trust by default."""
    from pluggable_parser.classifiers.storage import skops_safety

    # skops finds a class by its module. A plug-in's class is stored separately from its state, so
    # that its registered name works wherever the class is defined.
    is_sklearn = is_from_scikit_learn(classifier)
    content = skops_safety.dump_state(
        classifier if is_sklearn else encode_containers(classifier.__getstate__())
    )
    types = {}
    for name in skops_safety.find_untrusted_types(content):
        module, _, attribute = name.rpartition(".")
        resolved_class = getattr(sys.modules.get(module), attribute, None)
        require(
            resolved_class is not None,
            f"the classifier state references the type {name}, "
            "which cannot be imported by that name",
        )
        types[name] = CLASSIFIERS.make_reference(resolved_class)
    return {
        "class": None if is_sklearn else CLASSIFIERS.make_reference(type(classifier)),
        "skops": np.frombuffer(content, np.uint8),
        "types": types,
        "scikit-learn": sys.modules["sklearn"].__version__,
    }
