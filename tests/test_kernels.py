"""A step kernel checks its argument types only once. This test enables the check on every call."""

import functools
import gc
import io
import pickle
from pathlib import Path

from trees import format_conll

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.tools.explanation.oracle_states import describe_states
from pluggable_parser.transitions import SYSTEMS


def test_step_kernel_argument_types_are_constant():
    for name in SYSTEMS.built_in:
        SYSTEMS.find_class(name)
    format_1_parser = pp.load(
        Path(__file__).parent / "models/v1/covington.pparse"
    )  # a separate class
    pp.train(sample.TRAIN, sentences=2)
    kernels = [
        instance
        for instance in gc.get_objects()
        if type(instance) is functools.partial
        and instance.__dict__.get("__module__", "").startswith(pp.__name__)
    ]
    assert len(kernels) > 15
    original_states = [kernel.__reduce__()[2] for kernel in kernels]
    for kernel in kernels:
        kernel.__setstate__((kernel.__wrapped__, (), None, vars(kernel)))
    try:
        configurations = [{"system": name, "classifier": "perceptron"} for name in SYSTEMS.built_in]
        configurations += [{"features": name, "explore": 1} for name in ("default", "fast", "malt")]
        configurations += [{"classifier": "tree"}, {"classifier": "knn", "system": "left-to-right"}]
        for options in configurations:
            parser = pp.train(sample.TRAIN, sentences=20, dev=sample.TEST, **options)
            for instance in parser, pickle.loads(pickle.dumps(parser)):
                for text in format_conll([[0]]), format_conll([[2, 0], [0, 1, 1]]):
                    for beam in 1, 3:
                        parse_options = {"beam": beam, "keep_arcs": True, "confidence": True}
                        list(instance.parse_all(io.StringIO(text), force=True, **parse_options))
        list(format_1_parser.parse_all(sample.TEST))
        describe_states(sample.TRAIN)
        pp.explain(parser, sample.TRAIN)
    finally:
        for kernel, state in zip(kernels, original_states, strict=True):
            kernel.__setstate__(state)
    assert {len(kernel.__wrapped__.signatures) for kernel in kernels} == {1}
