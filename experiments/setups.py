"""The parser configurations that the speed benchmarks compare, and their training."""

from argparse import Namespace
from typing import NamedTuple

from measure import Cost, find_treebank_file, run_command_cached
from peers import PPARSE, Pparse, make_plain_copy


class Setup(NamedTuple):
    """The command-line options of `pparse train` and of `pparse parse`."""

    training: tuple[str, ...] = ()
    parsing: tuple[str, ...] = ()


LEARNERS = ("logistic", "polysvm", "tree", "naivebayes", "libsvm", "knn")
SYSTEMS = ("arc-standard", "swap", "covington", "left-to-right")
SETUPS = {
    "fast": Setup(("--features", "fast")),
    "default": Setup(),
    "explore": Setup(("--explore", "1")),
    "beam": Setup(parsing=("--beam", "8")),
    "perceptron": Setup(("--classifier", "perceptron", "--beam", "8")),
    "pointer": Setup(("--classifier", "pointer", "--device", "cpu"), ("--device", "cpu")),
    **{name: Setup(("--classifier", name)) for name in LEARNERS},
    **{name: Setup(("--system", name)) for name in SYSTEMS},
}


def make_parser(options: Namespace, setup: str) -> Pparse:
    return Pparse(options.work, SETUPS[setup].parsing)


def train_setup(options: Namespace, treebank: str, setup: str) -> Cost:
    """Train the model `TREEBANK-SETUP`. A saved pointer-network model is reused."""
    name, flags = f"{treebank}-{setup}", SETUPS[setup].training
    if setup == "pointer":
        return train_cached(options, treebank, name, *flags)
    source = make_plain_copy(options.data, treebank, "train", options.work)
    return Pparse(options.work).train(name, source, *flags)


def train_cached(options: Namespace, treebank: str, name: str, *flags: object) -> Cost:
    """Train the model `name`, with a dev set if there is one, unless it is already saved."""
    model = Pparse(options.work).get_model_path(name)
    source = make_plain_copy(options.data, treebank, "train", options.work)
    dev = find_treebank_file(options.data, treebank, "dev")
    command = [*PPARSE, "train", source, "-o", model, *flags]
    return run_command_cached([*command, "--dev", dev] if dev else command, model)
