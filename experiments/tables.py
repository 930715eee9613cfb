"""Compare the speed of CSV to Parquet with `pparse parse` on a text file, and check its memory use.

Each paragraph of the text is one row. Times are of whole processes, on the same cores.
"""

import csv
import itertools
import re
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from peers import PPARSE
from throughput import (
    MEMORY_FACTOR,
    measure_command,
    measure_fastest_runs,
    parse_options,
    print_comparison,
)
from xopen import xopen


def write_csv(texts: list[str], copy_count: int, path: Path) -> Path:
    """Write `copy_count` copies of `texts` to `path`, each row with its own id."""
    rows = enumerate(itertools.chain.from_iterable([texts] * copy_count))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(itertools.chain([("id", "text")], rows))
    return path


def main() -> None:
    options = parse_options(__doc__)
    with xopen(options.text, encoding="utf-8") as file:
        text = file.read()
    paragraphs = re.split(r"\n\s*\n", text)
    with tempfile.TemporaryDirectory() as name:
        directory, parse = Path(name), [*PPARSE, "parse", options.model]
        text_path, words_path = directory / "text.txt", directory / "words.parquet"
        text_path.write_text(text, encoding="utf-8")
        text_command = [*parse, text_path, "--format=raw", "-o", directory / "parsed.conllu"]
        table_command = [*parse, "--text-column=text", "--id-column=id", "-o", words_path]
        table = write_csv(paragraphs, 1, directory / "texts.csv")
        commands = [text_command, [*table_command, table]]
        results = measure_fastest_runs(commands, options.cores)
        word_count = pq.read_metadata(words_path).num_rows
        write_csv(paragraphs, MEMORY_FACTOR, table)
        results.append(measure_command(commands[1], options.cores))
    print_comparison("text to CoNLL-U", "CSV to Parquet", "rows", word_count, results)


if __name__ == "__main__":
    main()
