"""Train the default pipeline on each treebank in a directory, and score it from raw text.

The directory has NAME-train.conllu.gz and NAME-test.conllu.gz for each treebank. The work directory
keeps each model, test text and parse. Delete a model to train it again.
"""

import argparse
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measure import run_command_cached
from peers import print_rows

import pluggable_parser as pp
from pluggable_parser.treebank.corpus import ALL_COLUMNS
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.sources import read_treebank
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS

PPARSE = [sys.executable, "-m", "pluggable_parser"]
# The LAS from raw text in UDPipe 1.2's manual, for UD 2.5, and the number of words in that
# release's training and test files. A score is shown only if the data has the same sizes.
UDPIPE_RESULTS = {
    "ar_padt": (68.1, 223_881, 28_264),
    "be_hse": (52.9, 6_383, 5_435),
    "cu_proiel": (65.3, 37_432, 10_031),
    "fa_seraji": (79.6, 121_064, 16_024),
    "fi_tdt": (76.8, 162_816, 21_070),
    "fr_sequoia": (82.1, 50_517, 10_048),
    "gd_arcosg": (66.1, 22_954, 9_945),
    "got_proiel": (62.0, 35_024, 10_198),
    "he_htb": (58.3, 137_721, 12_284),
    "hi_hdtb": (87.2, 281_057, 35_430),
    "hu_szeged": (67.2, 20_166, 10_448),
    "hy_armtdp": (68.5, 42_105, 5_166),
    "ja_gsd": (73.7, 160_204, 12_391),
    "ko_gsd": (61.5, 56_687, 11_677),
    "lt_hse": (33.5, 3_210, 1_060),
    "lzh_kyoto": (62.9, 54_114, 10_562),
    "mr_ufal": (49.5, 2_997, 412),
    "mt_mudt": (71.8, 22_880, 11_073),
    "ru_gsd": (77.4, 74_906, 11_385),
    "sme_giella": (57.9, 16_835, 10_010),
    "te_mtg": (75.8, 5_082, 721),
    "tr_imst": (55.1, 37_784, 10_029),
    "wo_wtb": (70.9, 23_561, 10_403),
}
SCORE_NAMES = {"words": "Words", "sentences": "Sentences", "upos": "UPOS", "lemmas": "Lemmas"}
HEADER = [
    *("Treebank", "Training words", "Test words", "Training (s)", "Memory (MB)"),
    *(*SCORE_NAMES.values(), "LAS", "UDPipe LAS"),
]


def measure_treebank(name: str, data_directory: Path, work_directory: Path) -> list[object] | str:
    """Return the table row of the treebank `name`, or the error message if a step fails."""
    train_path, test_path = (
        data_directory / f"{name}-{split}.conllu.gz" for split in ("train", "test")
    )
    model, text, parsed = (
        work_directory / f"{name}{suffix}" for suffix in (".pparse", ".txt", "-parsed.conllu")
    )
    try:
        gold = read_treebank(test_path, [*ALL_COLUMNS, *TOKEN_COLUMNS])
        text.write_text(to_raw_text(gold), encoding="utf-8")
        cost = run_command_cached(
            [*PPARSE, "train", train_path, "--pipeline", "--jobs", 1, "-o", model], model
        )
        parse = [*PPARSE, "parse", model, text, "--format", "raw", "--jobs", "1", "-o", parsed]
        subprocess.run(parse, check=True, capture_output=True, text=True)
        scores = pp.evaluate(test_path, parsed)
    except subprocess.CalledProcessError as error:
        return f"{name}: parsing failed:\n{error.stderr}"
    except (SystemExit, pp.UserError) as error:  # `run_command_cached` exits if training fails
        return f"{name}: {error}"
    sizes = read_treebank(train_path, []).word_count, gold.word_count
    values = {key: getattr(scores, key) for key in SCORE_NAMES}
    if not gold.columns["lemma"].is_filled().any():
        values["lemmas"] = None
    udpipe_las, *udpipe_sizes = UDPIPE_RESULTS.get(name, [None])
    print(f"{name}: LAS {scores.las:.2f}", file=sys.stderr)
    return [
        *(name, *sizes, round(cost.seconds), round(cost.megabytes), *values.values(), scores.las),
        udpipe_las if tuple(udpipe_sizes) == sizes else None,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the treebanks")
    parser.add_argument("names", nargs="*", help="the treebanks to run (default: all)")
    parser.add_argument("--work", type=Path, required=True, help="the directory for the outputs")
    parser.add_argument("--jobs", type=int, default=1, help="concurrent trainings, one core each")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    suffix = "-train.conllu.gz"
    # Start the largest first, so that no long training is left to run alone at the end.
    paths = sorted(options.data.glob(f"*{suffix}"), key=lambda path: -path.stat().st_size)
    names = options.names or [path.name.removesuffix(suffix) for path in paths]
    if not names:
        raise SystemExit(f"{options.data} has no file named NAME{suffix}")
    measure = partial(measure_treebank, data_directory=options.data, work_directory=options.work)
    with ThreadPoolExecutor(options.jobs) as executor:
        results = list(executor.map(measure, names))
    rows = sorted(result for result in results if isinstance(result, list))
    print_rows(
        HEADER, [["–" if cell is None else _format_score(cell) for cell in row] for row in rows]
    )
    if pairs := [row[-2:] for row in rows if row[-1] is not None]:
        mean_las, udpipe_mean = map(statistics.mean, zip(*pairs, strict=True))
        print(
            f"\nOn the {len(pairs)} treebanks with a published score, mean LAS is {mean_las:.1f} "
            f"against UDPipe's {udpipe_mean:.1f}, and higher on {sum(a > b for a, b in pairs)}."
        )
    if errors := [result for result in results if isinstance(result, str)]:
        raise SystemExit("\n".join(errors))


def _format_score(cell: object) -> object:
    return f"{cell:.1f}" if isinstance(cell, float) else cell


if __name__ == "__main__":
    main()
