"""Time every classifier and system through each interface, and the non-parsing commands.

Run `frontier.py` first with the same --work directory, because this script uses its models.
"""

import os
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from shutil import rmtree

import setups
import spacy
from conllu import TokenList
from measure import run_command
from peers import (
    PPARSE,
    Pparse,
    check_target,
    make_plain_copy,
    make_unparsed_corpus,
    parse_arguments,
    print_rows,
    print_targets,
)
from spacy.tokens import Doc

import pluggable_parser as pp
from pluggable_parser.treebank.token_lists import get_syntactic_words

CURVE_SIZES = "100,200"  # a curve also has a point for the whole treebank
TRAINING_COPIES = 10


def measure_min_seconds(call: Callable[[], object]) -> float:
    """Return the minimum time of two to five calls. Stop repeating after two seconds."""
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 5 and sum(seconds) < 2):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def make_doc(nlp: spacy.Language, sentence: TokenList) -> Doc:
    words = get_syntactic_words(sentence)
    form, lemma, upos, xpos = (
        [word[key] or "" for word in words] for key in ("form", "lemma", "upos", "xpos")
    )
    morphs = ["|".join(map("=".join, (word["feats"] or {}).items())) for word in words]
    starts = [index == 0 for index in range(len(words))]
    return Doc(
        nlp.vocab, form, lemmas=lemma, pos=upos, tags=xpos, morphs=morphs, sent_starts=starts
    )


def measure_interfaces(options: Namespace, setup: str) -> list[float]:
    """Return the measurements of `setup`, in the column order of `measure_parsing`."""
    work_directory, treebank, (training, flags) = (
        options.work,
        options.treebank,
        setups.SETUPS[setup],
    )
    train, test = (
        make_plain_copy(options.data, treebank, part, work_directory) for part in ("train", "test")
    )
    corpus, corpus_word_count = make_unparsed_corpus(
        options.data, work_directory, options.words // 10, treebank
    )
    model, sentences = (
        Pparse(work_directory).get_model_path(f"{treebank}-{setup}"),
        list(pp.read(test)),
    )
    word_count, twenty_word_sentences = (
        sum(map(len, sentences)),
        [sentence for sentence in sentences if len(sentence) == 20],
    )
    parse_command = [*PPARSE, "parse", model, *flags, "-o", work_directory / "parsed"]

    parser = pp.load(model)
    nlp = spacy.blank("xx")
    component = nlp.add_pipe("pluggable_parser", config={"model": str(model)})
    docs = [make_doc(nlp, sentence) for sentence in sentences]
    rmtree(work_directory / "curve", ignore_errors=True)
    curve_command = [
        *PPARSE,
        "curve",
        train,
        "--test",
        test,
        "--sizes",
        CURVE_SIZES,
        "-o",
        work_directory / "curve",
    ]
    return [
        run_command([*parse_command, test], 2).seconds,
        corpus_word_count
        / run_command(["sh", "-c", 'cat "$0" | "$@"', corpus, *parse_command], 2).seconds,
        1000
        * measure_min_seconds(lambda: list(map(parser.parse, twenty_word_sentences)))
        / len(twenty_word_sentences),
        word_count / measure_min_seconds(lambda: list(parser.parse_all(sentences))),
        word_count / measure_min_seconds(lambda: list(component.pipe(docs))),
        run_command([*curve_command, *training[:2]], 2).seconds,
    ]


def measure_parsing(options: Namespace) -> None:
    # `explore` and `beam` are options of one command, and have the default's type of model.
    names = [name for name in setups.SETUPS if name not in ("explore", "beam")]
    get_model_path = Pparse(options.work).get_model_path
    names = [name for name in names if get_model_path(f"{options.treebank}-{name}").exists()]
    rows = {name: measure_interfaces(options, name) for name in names}
    header = ["Test file, s", "Pipe, words/s", "`parse`, ms", "`parse_all`, words/s"]
    print_rows(
        ["", *header, "spaCy, words/s", "`curve`, s"], [[name, *row] for name, row in rows.items()]
    )
    print_targets(
        [
            check_target("`parse`, 20 words, ms", rows["default"][2], 0.7, is_upper_bound=True),
            check_target("`parse_all`, words/s", rows["default"][3], 100_000),
        ]
    )


def measure_other_commands(options: Namespace) -> None:
    """Time `eval`, `check`, `--help` and training on a large input."""
    work_directory, treebank, pparse = options.work, options.treebank, Pparse(options.work)
    train, test = (
        make_plain_copy(options.data, treebank, part, work_directory) for part in ("train", "test")
    )
    corpus, word_count = make_unparsed_corpus(options.data, work_directory, options.words, treebank)
    pparse.parse(f"{treebank}-default", corpus, output_path := work_directory / "parsed")
    rows, targets = [], []
    for name, argument_count in ("eval", 2), ("check", 1):
        test_seconds = measure_min_seconds(
            partial(run_command, [*PPARSE, name, *[test] * argument_count])
        )
        two_core_cost, one_core_cost = (
            run_command([*PPARSE, name, *[output_path] * argument_count], cores) for cores in (2, 1)
        )
        rows.append(
            [
                name,
                test_seconds,
                word_count / two_core_cost.seconds,
                word_count / one_core_cost.seconds,
                round(two_core_cost.megabytes),
            ]
        )
        targets.append(
            check_target(f"`{name}`, words/s", word_count / two_core_cost.seconds, 1_000_000)
        )
    print_rows(["", "Test file, s", "Words/s", "On one core", "MB"], rows)

    single_seconds = pparse.train("once", train).seconds
    repeated_seconds = run_command(
        [*PPARSE, "train", *[train] * TRAINING_COPIES, "-o", pparse.get_model_path("many")]
    ).seconds
    print_targets(
        [
            *targets,
            check_target(
                f"Training on {TRAINING_COPIES} copies, times",
                repeated_seconds / single_seconds,
                12,
                is_upper_bound=True,
            ),
            check_target(
                "`--help`, s",
                measure_min_seconds(partial(run_command, [*PPARSE, "--help"])),
                0.2,
                is_upper_bound=True,
            ),
        ]
    )


def measure_scaling(options: Namespace) -> None:
    """Compare `--jobs 2` with two independent processes, and measure the parent's CPU share."""
    work_directory, targets = options.work, []
    half_corpus, _ = make_unparsed_corpus(
        options.data, work_directory, options.words // 2, options.treebank
    )
    (full_corpus := work_directory / "whole.conllu").write_bytes(2 * half_corpus.read_bytes())
    for setup in "fast", "default":
        model = Pparse(work_directory).get_model_path(f"{options.treebank}-{setup}")
        parse_command, shell_script = (
            [*PPARSE, "parse", model],
            '"$@" -o "$0.1" & "$@" -o "$0.2"; wait',
        )
        shared_seconds, separate_seconds = [], []
        for _ in range(2):
            shared_seconds.append(
                run_command(
                    [*parse_command, full_corpus, "-o", work_directory / "parsed", "--jobs", 2], 2
                ).seconds
            )
            separate_seconds.append(
                run_command(
                    [
                        "sh",
                        "-c",
                        shell_script,
                        work_directory / "half",
                        *parse_command,
                        half_corpus,
                        "--jobs",
                        1,
                    ],
                    2,
                ).seconds
            )
        parser = pp.load(model)
        parser.parse([{"form": "a", "upos": "X"}], force=True)  # exclude kernel loading
        start_times = os.times()
        parser.parse_file(full_corpus, work_directory / "parsed", jobs=2)
        cpu_seconds = [
            end - start for end, start in zip(os.times()[:4], start_times[:4], strict=True)
        ]
        overhead_percent = 100 * (min(shared_seconds) / min(separate_seconds) - 1)
        targets += [
            check_target(
                f"{setup}, `--jobs 2` over two processes, %",
                overhead_percent,
                5,
                is_upper_bound=True,
            ),
            check_target(
                f"{setup}, serial CPU time, %",
                100 * sum(cpu_seconds[:2]) / sum(cpu_seconds),
                2,
                True,
            ),
        ]
    print_targets(targets)


def measure_first_run(options: Namespace) -> None:
    """Measure the numba compilation time of `pparse demo` with an empty cache."""
    rmtree(cache := options.work / "numba", ignore_errors=True)
    demo = ["env", f"NUMBA_CACHE_DIR={cache}", *PPARSE, "demo"]
    compile_seconds = run_command(demo).seconds - run_command(demo).seconds
    print_targets(
        [check_target("Compiling for `demo`, s", compile_seconds, 30, is_upper_bound=True)]
    )


if __name__ == "__main__":
    parts = {
        "scaling": measure_scaling,
        "parsing": measure_parsing,
        "commands": measure_other_commands,
        "first-run": measure_first_run,
    }
    options = parse_arguments(__doc__, list(parts), needs_malt=False, speed=True)
    for part in options.parts:
        parts[part](options)
