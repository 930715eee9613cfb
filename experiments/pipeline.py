"""Measure the pipeline from raw text: its scores, training cost and speed against other parsers."""

import argparse
import statistics
from pathlib import Path
from timeit import repeat

from measure import Cost, read_word_lines, run_command, run_command_cached
from peers import SPACY, UDPIPE, Pparse, check_target, print_rows, print_targets
from xopen import xopen

import pluggable_parser as pp
from pluggable_parser.core.files import open_atomic_output

# The LAS in UDPipe 1.2's manual, for UD 2.5.
UDPIPE_LAS = {
    "en_partut": 80.4,
    "el_gdt": 83.0,
    "ga_idt": 66.4,
    "ug_udt": 56.7,
    "ta_ttb": 52.0,
    "cop_scriptorium": 41.8,
    "vi_vtb": 40.6,
}
TARGETS = {"words": 95, "sentences": 84, "upos": 88, "ufeats": 84, "lemmas": 90.5, "las": 64}
# Fewer epochs still produce a network of the default size, and therefore of the default speed.
UDPIPE_SHORT_TRAINING = "epochs=3", "iterations=2", "iterations=1"


class Benchmark:
    """The benchmark parts. Each `measure_PART` prints a table and returns its target rows."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.data_directories, self.work_directory, self.text = (
            options.data,
            options.work,
            options.text,
        )
        self.work_directory.mkdir(parents=True, exist_ok=True)
        self.pparse = Pparse(self.work_directory, parse_options=("--format", "raw"))

    def measure_accuracy(self) -> list[list[object]]:
        scores = {name: self._train_and_score(name, "train") for name in UDPIPE_LAS}
        scores["mean"] = {
            key: statistics.mean(row[key] for row in scores.values()) for key in TARGETS
        }
        fast_scores = [self._train_and_score(name, "train", "fast") for name in UDPIPE_LAS]
        scores |= {
            "mean, fast": {
                key: statistics.mean(row[key] for row in fast_scores) for key in TARGETS
            },
            "en_ewt": self._train_and_score("en_ewt", "train"),
            "zh_gsd": self._train_and_score("zh_gsd", "dev"),
        }
        print_rows(["", *TARGETS], [[name, *row.values()] for name, row in scores.items()])

        model, segmented_path = (
            self.work_directory / "zh_gsd-pipeline.udpipe",
            self.work_directory / "zh_gsd-udpipe.conllu",
        )
        run_command_cached(
            [
                *UDPIPE,
                "train",
                self.decompress_file("zh_gsd-dev.conllu"),
                model,
                "",
                "none",
                "none",
            ],
            model,
        )
        run_command(
            [
                *UDPIPE,
                "annotate",
                model,
                self.decompress_file("zh_gsd-test.txt"),
                segmented_path,
                "none",
            ]
        )
        udpipe_word_f1 = pp.evaluate(
            self.decompress_file("zh_gsd-test.conllu"), _add_dummy_trees(segmented_path)
        ).words
        return [
            *(
                check_target(f"mean {key}", scores["mean"][key], bound)
                for key, bound in TARGETS.items()
            ),
            *(
                check_target(f"{name} LAS", scores[name]["las"], udpipe_las - 0.3)
                for name, udpipe_las in UDPIPE_LAS.items()
            ),
            check_target(
                "mean LAS, fast", scores["mean, fast"]["las"], statistics.mean(UDPIPE_LAS.values())
            ),
            check_target("en_ewt LAS", scores["en_ewt"]["las"], 79),
            check_target(
                "zh_gsd words, against UDPipe's", scores["zh_gsd"]["words"], udpipe_word_f1
            ),
        ]

    def measure_training(self) -> list[list[object]]:
        treebank = self.decompress_file("en_ewt-train.conllu")
        parser_cost = self.pparse.train("en_ewt-parser", treebank)
        pipeline_cost = self.pparse.train("en_ewt", treebank, "--pipeline")
        rows = [
            ["parser", *vars(parser_cost).values()],
            ["pipeline", *vars(pipeline_cost).values()],
        ]
        print_rows(["Training", "Seconds", "MB"], rows)
        return [
            check_target(
                "training, times the parser's",
                pipeline_cost.seconds / parser_cost.seconds,
                10,
                is_upper_bound=True,
            ),
            check_target(
                "model, MB",
                self.pparse.get_model_path("en_ewt").stat().st_size / 1e6,
                15,
                is_upper_bound=True,
            ),
        ]

    def measure_speed(self) -> list[list[object]]:
        treebank, text = (
            self.decompress_file("en_ewt-train.conllu"),
            self.decompress_file(self.text),
        )
        model, output = (
            self.work_directory / "en_ewt-pipeline.udpipe",
            self.work_directory / "parsed.conllu",
        )
        run_command_cached([*UDPIPE, "train", treebank, model, *UDPIPE_SHORT_TRAINING], model)
        self.pparse.train("en_ewt", treebank, "--pipeline")
        self.pparse.train("en_ewt-fast", treebank, "--pipeline", "--features", "fast")
        costs = {
            "default": self._measure_median_cost("en_ewt", 1),
            "default, all cores": self._measure_median_cost("en_ewt", None),
        }
        word_count = sum(map(len, read_word_lines(output)))
        costs["fast"] = self._measure_median_cost("en_ewt-fast", 1)
        costs["fast, all cores"] = self._measure_median_cost("en_ewt-fast", None)
        costs["spaCy"] = run_command([*SPACY, "annotate", "en_core_web_sm", text, output], cores=1)
        costs["UDPipe"] = run_command([*UDPIPE, "annotate", model, text, output], cores=1)
        self.udpipe_seconds = costs["UDPipe"].seconds
        rows = [
            [name, cost.seconds, word_count / cost.seconds, cost.megabytes]
            for name, cost in costs.items()
        ]
        print_rows([f"{word_count:,} words", "Seconds", "Words/s", "MB"], rows)
        bounds = ("default", "UDPipe", 60), ("fast", "UDPipe", 120), ("default", "spaCy", 15)
        return [
            *(
                check_target(
                    f"{setup}, times {peer}", costs[peer].seconds / costs[setup].seconds, bound
                )
                for setup, peer, bound in bounds
            ),
            check_target("memory, MB", costs["default"].megabytes, 500, is_upper_bound=True),
            check_target(
                "`parse_text`, 20 words, ms",
                self._measure_sentence_latency("en_ewt"),
                2,
                is_upper_bound=True,
            ),
        ]

    def measure_vectors(self) -> list[list[object]]:
        treebank, vector_path = (
            self.decompress_file("en_partut-train.conllu"),
            self.decompress_file("en.vec"),
        )
        self.pparse.train("en_partut", treebank, "--pipeline")
        self.pparse.train("en_partut-vectors", treebank, "--pipeline", "--vectors", vector_path)
        rows = [
            [
                model,
                self.score_model(model, "en_partut")["las"],
                self._measure_median_cost(model, 1).seconds,
            ]
            for model in ("en_partut", "en_partut-vectors")
        ]
        print_rows(["", "LAS", "Seconds"], rows)
        (_, baseline_las, seconds), (_, vector_las, vector_seconds) = rows
        return [
            check_target("LAS that vectors add", vector_las - baseline_las, 1),
            check_target(
                "speed that they cost, %",
                100 * (1 - seconds / vector_seconds),
                20,
                is_upper_bound=True,
            ),
        ]

    def _measure_median_cost(self, model: str, cores: int | None) -> Cost:
        text, output = self.decompress_file(self.text), self.work_directory / "parsed.conllu"
        costs = [self.pparse.parse(model, text, output, cores) for _ in range(3)]
        return sorted(costs, key=lambda cost: cost.seconds)[1]

    def _measure_sentence_latency(self, model: str) -> float:
        """Return the milliseconds that `parse_text` takes for a sentence of 20 words."""
        parser, trees = (
            pp.load(self.pparse.get_model_path(model)),
            pp.read(self.decompress_file("en_ewt-test.conllu")),
        )
        texts = [tree.metadata["text"] for tree in trees if len(tree) == 20]
        seconds = repeat(lambda: list(map(parser.parse_text, texts)), number=1)
        return 1000 * min(seconds) / len(texts)

    def _train_and_score(self, name: str, part: str, spec: str = "default") -> dict[str, float]:
        model, treebank = f"{name}-{spec}".removesuffix("-default"), f"{name}-{part}.conllu"
        self.pparse.train(model, self.decompress_file(treebank), "--pipeline", "--features", spec)
        return self.score_model(model, name)

    def score_model(self, model: str, name: str) -> dict[str, float]:
        """Parse the raw test text of the treebank `name`, and return the scores in `TARGETS`."""
        output_path = self.work_directory / f"{model}-parsed.conllu"
        self.pparse.parse(model, self.decompress_file(f"{name}-test.txt"), output_path)
        scores = pp.evaluate(self.decompress_file(f"{name}-test.conllu"), output_path)
        return {key: getattr(scores, key) for key in TARGETS}

    def decompress_file(self, name: str) -> Path:
        """Return an uncompressed copy of the data file `name`, which the other parsers need."""
        matches = [
            path
            for directory in self.data_directories
            for path in sorted(directory.glob(f"{name}*"))
        ]
        if not matches:
            raise SystemExit(f"no --data directory contains {name}")
        if not (self.work_directory / name).exists():
            with (
                xopen(matches[0], "rb") as file,
                open_atomic_output(self.work_directory / name) as copy,
            ):
                copy.write(file.read())
        return self.work_directory / name


def _add_dummy_trees(path: Path) -> list:
    """Read the segmented file `path`, and add arbitrary trees so that it can be scored."""
    sentences = list(pp.read(path))
    for word in (word for sentence in sentences for word in sentence):
        word |= {"head": word["id"] - 1, "deprel": "dep"}
    return sentences


def make_argument_parser(description: str | None, parts: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, nargs="+", required=True, help="directories with NAME-test.txt.gz etc."
    )
    parser.add_argument("--text", default="en.txt", help="the name of the English text to time")
    parser.add_argument("--work", type=Path, required=True, help="directory for models and parses")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    return parser


if __name__ == "__main__":
    options = make_argument_parser(
        __doc__, ["accuracy", "training", "speed", "vectors"]
    ).parse_args()
    benchmark = Benchmark(options)
    print_targets(
        [row for part in options.parts for row in getattr(benchmark, f"measure_{part}")()]
    )
