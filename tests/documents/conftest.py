import pytest

import pluggable_parser as pp
from pluggable_parser import sample


@pytest.fixture(scope="session")
def text_parser():
    """A pipeline that can give confidence."""
    return pp.train(sample.TRAIN, dev=sample.TEST, pipeline=True, features="fast", jobs=1)
