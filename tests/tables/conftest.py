"""Fixtures for the tests of table input and output."""

import pytest

import pluggable_parser as pp
from pluggable_parser import sample


@pytest.fixture(scope="session")
def pipeline():
    """A small calibrated pipeline."""
    return pp.train(sample.TRAIN, dev=sample.TEST, sentences=40, pipeline=True, jobs=1)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
