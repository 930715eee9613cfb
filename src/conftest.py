"""Isolate the doctests from each other and from the tests."""

import pytest

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.pipeline.storage.stage_registry import STAGES
from pluggable_parser.transitions import SYSTEMS


@pytest.fixture(autouse=True)
def isolate_registries(monkeypatch: pytest.MonkeyPatch) -> None:
    """Use `monkeypatch` to discard the names that a doctest registers."""
    for registry in CLASSIFIERS, STAGES, SYSTEMS:
        monkeypatch.setattr(registry, "registered", {})
