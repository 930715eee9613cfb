"""A small English treebank for the demo and the docs. It is model-written and model-labelled.

Attributes:
    TRAIN: The path of the training set, in CoNLL-U.
    TEST: The path of the test set, in CoNLL-U.

Example:
    >>> from pluggable_parser import sample
    >>> sample.TRAIN.name
    'train.conllu'
"""

from pathlib import Path

TRAIN = Path(__file__).with_name("train.conllu")
TEST = Path(__file__).with_name("test.conllu")
