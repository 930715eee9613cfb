"""Measure the pointer network on raw text: accuracy, fine-tuning, distillation and speed.

Training takes hours in total. Each model uses one core and is cached in the work directory, so
several processes can divide the work with --parts and --treebanks.
"""

import argparse
import statistics

from measure import Cost, read_word_lines, run_command_cached
from peers import PPARSE, check_target, print_rows, print_targets
from pipeline import TARGETS, Benchmark, make_argument_parser
from pointer import ENCODER

# The LAS on Stanza 1.0's performance page, for UD 2.5.
STANZA_LAS = {
    "en_partut": 87.35,
    "el_gdt": 88.78,
    "ga_idt": 74.03,
    "ug_udt": 63.61,
    "ta_ttb": 55.76,
    "cop_scriptorium": 59.71,
    "vi_vtb": 48.16,
}
SETTINGS = {
    "plain": (),
    "encoder": (f"encoder={ENCODER}",),
    "finetuned": (f"encoder={ENCODER}", "finetune=true"),
}


class PointerBenchmark(Benchmark):
    """The benchmark parts for pipelines whose parser is the pointer network."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.treebanks, self.finetuned_treebank = options.treebanks, options.finetune

    def measure_scratch(self) -> list[list[object]]:
        return self._measure_variant("plain", mean_target=66, english_target=83.6)[1]

    def measure_encoder(self) -> list[list[object]]:
        las_by_treebank, targets = self._measure_variant(
            "encoder", mean_target=72, english_target=88
        )
        common_treebanks = (las_by_treebank.keys() & STANZA_LAS.keys()) - {"cop_scriptorium"}
        return targets + [
            check_target(f"{name} LAS, against Stanza's", las_by_treebank[name], STANZA_LAS[name])
            for name in sorted(common_treebanks)
        ]

    def measure_finetuning(self) -> list[list[object]]:
        rows = [
            self._make_row(self.finetuned_treebank, variant) for variant in ("encoder", "finetuned")
        ]
        print_rows(["", *TARGETS, "Training, s", "MB"], rows)
        return [check_target("LAS that fine-tuning adds", rows[1][-3] - rows[0][-3], 1)]

    def measure_teaching(self) -> list[list[object]]:
        """Train a linear pipeline on text that the network has parsed (distillation)."""
        gold, text = self.decompress_file("en_partut-train.conllu"), self.decompress_file(self.text)
        self._train_model("en_partut", "encoder")
        silver, teacher = (
            self.work_directory / "silver.conllu",
            self.pparse.get_model_path("en_partut-encoder"),
        )
        half_text = self.work_directory / "half.txt"  # labelling is the slow part
        half_text.write_text("\n\n".join(text.read_text().split("\n\n")[::2]))
        run_command_cached(
            [*PPARSE, "parse", teacher, half_text, "--format", "raw", "-o", silver], silver
        )
        rows = []
        for model, options in {"en_partut": (), "en_partut-taught": ("--helper", silver)}.items():
            cost = self.pparse.train(model, gold, "--pipeline", *options)
            seconds = self.pparse.parse(
                model, text, self.work_directory / "parsed.conllu", 1
            ).seconds
            scores = self.score_model(model, "en_partut")
            rows.append([model, *scores.values(), cost.seconds, cost.megabytes, seconds])
        print_rows(["", *TARGETS, "Training, s", "MB", "Parsing, s"], rows)
        return [
            check_target("LAS that teaching adds", rows[1][-4] - rows[0][-4], 2.5),
            check_target("share of the speed that it keeps", rows[0][-1] / rows[1][-1], 0.8),
        ]

    def measure_speed(self) -> list[list[object]]:
        """Time the network with the linear pipeline and the other parsers. The encoder gets less
        text.
        """
        targets, output = super().measure_speed(), self.work_directory / "parsed.conllu"
        full_text, short_text = self.decompress_file(self.text), self.work_directory / "part.txt"
        short_text.write_text("\n\n".join(full_text.read_text().split("\n\n")[::16]))
        costs, rows = {}, []
        for variant, text in ("plain", full_text), ("encoder", short_text):
            self._train_model("en_ewt", variant)
            costs[variant] = cost = self.pparse.parse(f"en_ewt-{variant}", text, output, 1)
            word_count = sum(map(len, read_word_lines(output)))
            rows.append([variant, word_count, word_count / cost.seconds, cost.megabytes])
        print_rows(["", "Words", "Words/s", "MB"], rows)
        ratio = self.udpipe_seconds / costs["plain"].seconds
        return [
            *targets,
            check_target("the network, times UDPipe's speed", ratio, 5),
            check_target("words/s with the encoder", rows[1][2], 1000),
        ]

    def _measure_variant(
        self, variant: str, mean_target: float, english_target: float
    ) -> tuple[dict, list[list[object]]]:
        rows = [self._make_row(name, variant) for name in self.treebanks]
        las_by_treebank = {name: row[-3] for name, row in zip(self.treebanks, rows, strict=True)}
        targets = (
            [check_target(f"{variant}, en_ewt LAS", las_by_treebank["en_ewt"], english_target)]
            if "en_ewt" in las_by_treebank
            else []
        )
        if STANZA_LAS.keys() <= las_by_treebank.keys():
            stanza_rows = [
                row[1:]
                for name, row in zip(las_by_treebank, rows, strict=True)
                if name in STANZA_LAS
            ]
            rows.append(["mean of seven", *map(statistics.mean, zip(*stanza_rows, strict=True))])
            targets.append(check_target(f"{variant}, mean LAS", rows[-1][-3], mean_target))
        print_rows(["", *TARGETS, "Training, s", "MB"], rows)
        return las_by_treebank, targets

    def _make_row(self, name: str, variant: str) -> list:
        cost, model = self._train_model(name, variant), f"{name}-{variant}"
        return [model, *self.score_model(model, name).values(), cost.seconds, cost.megabytes]

    def _train_model(self, name: str, variant: str) -> Cost:
        model = self.pparse.get_model_path(f"{name}-{variant}")
        data = (
            self.decompress_file(f"{name}-train.conllu"),
            "--dev",
            self.decompress_file(f"{name}-dev.conllu"),
        )
        options = "--pipeline", "--classifier", "pointer", "--device", "cpu", "--jobs", 1
        settings = (part for setting in SETTINGS[variant] for part in ("--set", setting))
        return run_command_cached(
            [*PPARSE, "train", *data, "-o", model, *options, *settings], model
        )


if __name__ == "__main__":
    parser = make_argument_parser(
        __doc__, ["scratch", "encoder", "finetuning", "teaching", "speed"]
    )
    parser.add_argument("--treebanks", nargs="+", default=[*STANZA_LAS, "en_ewt"], metavar="NAME")
    parser.add_argument(
        "--finetune", default="ta_ttb", metavar="NAME", help="treebank to fine-tune on"
    )
    options = parser.parse_args()
    benchmark = PointerBenchmark(options)
    print_targets(
        [row for part in options.parts for row in getattr(benchmark, f"measure_{part}")()]
    )
