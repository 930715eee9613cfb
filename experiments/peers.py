"""Run MaltParser, UDPipe, spaCy and pparse as whole processes on the same files."""

import argparse
import functools
import os
import sys
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import (
    Cost,
    find_treebank_file,
    read_word_lines,
    run_command,
    run_command_cached,
    write_sentences,
)

PPARSE = [sys.executable, "-m", "pluggable_parser"]
UDPIPE = [sys.executable, Path(__file__).with_name("peer_udpipe.py").resolve()]
SPACY = [sys.executable, Path(__file__).with_name("peer_spacy.py").resolve()]


def parse_arguments(
    description: str | None,
    parts: list[str],
    needs_malt: bool = True,
    speed: bool = False,
    treebanks: Sequence[str] = (),
) -> argparse.Namespace:
    """Parse the command-line options that the benchmarks share, and create the work directory."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, help="directory with NAME-train.conllu.gz etc."
    )
    if needs_malt:
        parser.add_argument(
            "--malt", required=True, help="MaltParser's absolute classpath, with its jar first"
        )
    parser.add_argument("--work", type=Path, required=True, help="directory for models and parses")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    if speed:
        parser.add_argument("--treebank", default="en_ewt", metavar="NAME")
        parser.add_argument(
            "--words", type=int, default=10_000_000, help="word count of the large input"
        )
    if treebanks:
        parser.add_argument("--treebanks", nargs="+", default=treebanks, metavar="NAME")
    options = parser.parse_args()
    options.work = options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    return options


@functools.cache
def make_plain_copy(data_directory: Path, treebank: str, part: str, work_directory: Path) -> Path:
    """Write an uncompressed copy with word lines only, which is all that MaltParser can read."""
    source = find_treebank_file(data_directory, treebank, part)
    if source is None:
        raise SystemExit(f"{data_directory} has no {treebank}-{part} file")
    return write_sentences(
        read_word_lines(source), work_directory / source.name.removesuffix(".gz")
    )


@functools.cache
def make_unparsed_corpus(
    data_directory: Path, work_directory: Path, min_word_count: int, treebank: str
) -> tuple[Path, int]:
    """Repeat `treebank`, without trees, up to `min_word_count`. Return the path and word count."""
    parts = [
        find_treebank_file(data_directory, treebank, part) for part in ("train", "dev", "test")
    ]
    sentences = [sentence for part in filter(None, parts) for sentence in read_word_lines(part)]
    word_count = sum(map(len, sentences))
    copy_count, suffix = (
        -(-min_word_count // word_count),
        make_plain_copy(data_directory, treebank, "test", work_directory).suffix,
    )
    corpus = write_sentences(
        sentences, work_directory / f"{treebank}-{copy_count}-copies{suffix}", blank=True
    )
    corpus.write_bytes(corpus.read_bytes() * copy_count)
    os.sync()  # otherwise pending disk writes would distort the timings
    return corpus, copy_count * word_count


@dataclass(frozen=True)
class Pparse:
    """This project's parser, run through its command line."""

    work_directory: Path
    parse_options: tuple[str, ...] = ()

    def train(self, name: str, treebank: Path, *options: object) -> Cost:
        return run_command([*PPARSE, "train", treebank, "-o", self.get_model_path(name), *options])

    def parse(self, name: str, source: Path, output_path: Path, cores: int | None = None) -> Cost:
        return run_command(
            [
                *PPARSE,
                "parse",
                self.get_model_path(name),
                source,
                "-o",
                output_path,
                *self.parse_options,
            ],
            cores,
        )

    def get_model_path(self, name: str) -> Path:
        return self.work_directory / f"{name}.pparse"


@dataclass(frozen=True)
class Malt:
    """MaltParser. Inputs must come from `make_plain_copy`; their suffix determines the format."""

    classpath: str
    work_directory: Path

    def train(self, name: str, treebank: Path, *options: object, use_cache: bool = False) -> Cost:
        """Train the model `name`. With `use_cache`, reuse it if it is in the work directory."""
        root_label_counts = Counter(
            cells[7] for words in read_word_lines(treebank) for cells in words if cells[6] == "0"
        )
        command = [
            *self._build_command(name, "learn", treebank),
            "-grl",
            root_label_counts.most_common()[0][0],
            *options,
        ]
        if use_cache:
            return run_command_cached(
                command, self.work_directory / f"{name}.mco", cwd=self.work_directory
            )
        return run_command(command, cwd=self.work_directory)

    def parse(
        self,
        name: str,
        source: Path,
        output_path: Path,
        cores: int | None = None,
        *,
        use_cache: bool = False,
    ) -> Cost:
        command = [*self._build_command(name, "parse", source), "-o", output_path]
        return (
            run_command_cached(command, output_path, cwd=self.work_directory)
            if use_cache
            else run_command(command, cores, self.work_directory)
        )

    def extract_resource(self, name: str) -> Path:
        """Extract the file `name` from MaltParser's jar, the first entry of the classpath."""
        with zipfile.ZipFile(self.classpath.split(os.pathsep)[0]) as jar:
            return Path(jar.extract(name, self.work_directory))

    def _build_command(self, name: str, mode: str, source: Path) -> list[object]:
        format = "conllu" if source.suffix == ".conllu" else "conllx"
        java = ["java", "-cp", self.classpath, "org.maltparser.Malt"]
        return [*java, "-c", name, "-m", mode, "-i", source, "-if", format, "-of", format]


@dataclass(frozen=True)
class UDPipe:
    """UDPipe's parser, run through `peer_udpipe.py`."""

    work_directory: Path
    beam: int = 5

    def train(self, name: str, treebank: Path) -> Cost:
        """Train the model `name`, or reuse a saved one, because training takes almost an hour."""
        model = self.work_directory / f"{name}.udpipe"
        return run_command_cached([*UDPIPE, "train", treebank, model], model)

    def parse(self, name: str, source: Path, output_path: Path, cores: int | None = None) -> Cost:
        model = self.work_directory / f"{name}.udpipe"
        return run_command([*UDPIPE, "parse", model, source, output_path, self.beam], cores)


@dataclass(frozen=True)
class SpaCy:
    """spaCy's parser, run through `peer_spacy.py`."""

    work_directory: Path

    def train(self, name: str, treebank: Path) -> Cost:
        """Train the model `name`, or reuse a saved one, because training takes minutes."""
        model = self.work_directory / f"{name}.spacy"
        return run_command_cached([*SPACY, "train", treebank, model], model)

    def parse(self, name: str, source: Path, output_path: Path, cores: int | None = None) -> Cost:
        return run_command(
            [*SPACY, "parse", self.work_directory / f"{name}.spacy", source, output_path], cores
        )


BenchmarkParser = Pparse | Malt | UDPipe | SpaCy


def get_parse_path(parser: BenchmarkParser, name: str, test: Path) -> Path:
    """Return the path that `score_las` writes its parse of `test` to."""
    return parser.work_directory / f"{name}-{type(parser).__name__}{test.suffix}"


def score_las(parser: BenchmarkParser, name: str, test: Path, scheme: str = "ud") -> float:
    """Parse `test`, with its trees removed, using the model `name`, and return the LAS."""
    import pluggable_parser as pp

    input_path = write_sentences(
        read_word_lines(test), parser.work_directory / f"blank-{test.name}", blank=True
    )
    output_path = get_parse_path(parser, name, test)
    parser.parse(name, input_path, output_path)
    return pp.evaluate(test, output_path, scheme=scheme).las


def print_rows(header: list[str], rows: list[list[object]]) -> None:
    """Print `header` and `rows` as a Markdown table."""
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(_format_cell, row)), "|", flush=True)


def check_target(
    description: str, measured: float, bound: float, is_upper_bound: bool = False
) -> list[object]:
    """Return a row for `print_targets` that states whether `measured` satisfies `bound`."""
    is_met = measured <= bound if is_upper_bound else measured >= bound
    return [
        description,
        f"{'at most' if is_upper_bound else 'at least'} {_format_cell(bound)}",
        measured,
        "met" if is_met else "MISSED",
    ]


def print_targets(rows: list[list[object]]) -> None:
    print_rows(["Figure", "Target", "Measured", ""], rows)


def _format_cell(value: object) -> str:
    if isinstance(value, int | float):
        return (
            f"{value:,.2f}" if isinstance(value, float) and abs(value) < 1000 else f"{value:,.0f}"
        )
    return str(value)
