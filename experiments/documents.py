"""Compare the speed of `Parser.parse_documents` with `pparse parse`, and check its memory use.

Each paragraph of the text is one document. Times are of whole processes, on the same cores.
"""

import sys
import tempfile
from pathlib import Path

from peers import PPARSE
from throughput import (
    MEMORY_FACTOR,
    measure_command,
    measure_fastest_runs,
    parse_options,
    print_comparison,
)
from xopen import xopen

# Reads the paragraphs lazily, and visits every sentence of every document.
_PARSE_SCRIPT = """
import itertools, sys
import pluggable_parser as pp

model, path, copy_count = sys.argv[1:]

def iter_paragraphs():
    for _ in range(int(copy_count)):
        with open(path, encoding="utf-8") as file:
            for is_blank, lines in itertools.groupby(file, str.isspace):
                if not is_blank:
                    yield "".join(lines)

documents = pp.load(model).parse_documents(iter_paragraphs())
assert sum(len(sentence) for document in documents for sentence in document.sentences)
"""


def main() -> None:
    options = parse_options(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        text, output = Path(directory, "text.txt"), Path(directory, "parsed.conllu")
        with xopen(options.text, "rb") as file:
            text.write_bytes(file.read())
        python = [sys.executable, "-c", _PARSE_SCRIPT, options.model, text]
        commands = [
            [*PPARSE, "parse", options.model, text, "--format=raw", "-o", output],
            [*python, 1],
        ]
        results = measure_fastest_runs(commands, options.cores)
        results.append(measure_command([*python, MEMORY_FACTOR], options.cores))
        with output.open("rb") as lines:
            word_count = sum(line.partition(b"\t")[0].isdigit() for line in lines)
    print_comparison("pparse parse", "parse_documents", "documents", word_count, results)


if __name__ == "__main__":
    main()
