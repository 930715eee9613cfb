"""Compare left-to-right and top-down pointing (Fernández-González and Gómez-Rodríguez, 2019).

Both systems use the same network, settings and seeds. The paper ran both decoders one step at a
time. Here left-to-right scores all steps in one pass, which top-down cannot do, so the speed ratio
is not due to the number of steps alone.
"""

import time
from argparse import Namespace
from statistics import mean, stdev

from measure import find_treebank_file
from peers import Pparse, print_rows
from pointer import make_argument_parser, train_pointer

import pluggable_parser as pp
from pluggable_parser.evaluation.scores import score_arcs
from pluggable_parser.treebank.sources import read_treebank

SYSTEMS = ("left-to-right", "top-down")
BEAMS = (1, 5)


def measure_system(options: Namespace, treebank: str, system: str, seed: int) -> list[list[float]]:
    """Return the UAS, the LAS and the sentences per CPU second, for each beam width."""
    name = "-".join([treebank, system, str(seed), *options.set]).replace("/", "_")
    flags = [flag for setting in options.set for flag in ("--set", setting)]
    train_pointer(options, treebank, name, "--system", system, "--seed", seed, *flags)
    parser = pp.load(Pparse(options.work).get_model_path(name))
    test = read_treebank(find_treebank_file(options.data, treebank, "test"))
    parser.predict(test, beam=1, device="cpu")  # loads the kernels
    rows = []
    for beam in BEAMS:
        start = time.process_time()
        arcs = parser.predict(test, beam=beam, device="cpu")
        seconds = time.process_time() - start
        scores = score_arcs(test, arcs)
        rows.append([scores.uas, scores.las, len(test) / seconds])
    return rows


def format_mean_and_deviation(values: tuple[float, ...]) -> str:
    return f"{mean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


if __name__ == "__main__":
    parser = make_argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, metavar="N")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    for treebank in options.treebanks:
        rows: list[list[object]] = []
        for system in SYSTEMS:
            runs = [
                measure_system(options, treebank, system, seed) for seed in range(options.seeds)
            ]
            for beam, by_seed in zip(BEAMS, zip(*runs, strict=True), strict=True):
                uas_scores, las_scores, speeds = zip(*by_seed, strict=True)
                rows.append(
                    [
                        system,
                        beam,
                        format_mean_and_deviation(uas_scores),
                        format_mean_and_deviation(las_scores),
                        round(mean(speeds)),
                    ]
                )
        print_rows(
            [treebank, "Beam", "UAS ± SD over seeds", "LAS ± SD over seeds", "Sentences/s"], rows
        )
