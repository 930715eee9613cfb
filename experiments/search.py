"""Time a three-node search of ten million words in pparse, spaCy's DependencyMatcher and Udapi.

The corpus is one file, read repeatedly. Each time is a whole process's, so it includes loading.
pparse and Udapi read CoNLL-U; spaCy reads its own binary format, whose conversion is not timed.
"""

import gc
import gzip
import importlib
import multiprocessing
import resource
import sys
from pathlib import Path

from measure import find_treebank_file, read_word_lines, run_command
from peers import PPARSE, check_target, parse_arguments, print_rows, print_targets

PATTERN = "pattern { V [upos=VERB]; V -[nsubj]-> S; V -[obj]-> O }"
SPACY_PATTERN = [
    {"RIGHT_ID": "V", "RIGHT_ATTRS": {"POS": "VERB"}},
    {"LEFT_ID": "V", "REL_OP": ">", "RIGHT_ID": "S", "RIGHT_ATTRS": {"DEP": "nsubj"}},
    {"LEFT_ID": "V", "REL_OP": ">", "RIGHT_ID": "O", "RIGHT_ATTRS": {"DEP": "obj"}},
]
SENTENCES_PER_DOC = 10  # as spaCy recommends for converted treebanks
TARGET_RATIO = 20


def count_with_udapi(*paths: str) -> int:
    """Search each file in a new fork, since collecting Udapi's trees would triple its time."""
    importlib.import_module("udapi.block.read.conllu")
    gc.disable()  # as Udapi's own command does
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return sum(pool.imap(count_file_with_udapi, paths))


def count_file_with_udapi(path: str) -> int:
    from udapi.core.document import Document

    verbs = (node for node in Document(path).nodes if node.upos == "VERB")
    child_labels = ([child.deprel for child in verb.children] for verb in verbs)
    return sum(labels.count("nsubj") * labels.count("obj") for labels in child_labels)


def count_with_spacy(*paths: str) -> int:
    from spacy.matcher import DependencyMatcher
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    vocab = Vocab()
    matcher = DependencyMatcher(vocab)
    matcher.add("transitive", [SPACY_PATTERN])
    docs = (doc for path in paths for doc in DocBin().from_disk(path).get_docs(vocab))
    return sum(len(matcher(doc)) for doc in docs)


def write_doc_bin(sentences: list[list[list[str]]], path: Path) -> None:
    """Write `sentences` with only the attributes that the pattern reads, which loads fastest."""
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    vocab, doc_bin = Vocab(), DocBin(attrs=["POS", "HEAD", "DEP"])
    for start in range(0, len(sentences), SENTENCES_PER_DOC):
        words, heads = [], []
        for sentence in sentences[start : start + SENTENCES_PER_DOC]:
            heads += [len(words) + (int(cells[6]) or int(cells[0])) - 1 for cells in sentence]
            words += sentence
        forms, tags, labels = ([cells[index] for cells in words] for index in (1, 3, 7))
        doc_bin.add(Doc(vocab, forms, pos=tags, heads=heads, deps=labels))
    doc_bin.to_disk(path)


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    options = parse_arguments(__doc__, list(PEERS), needs_malt=False, speed=True)
    source = find_treebank_file(options.data, options.treebank, "train")
    if source is None:
        raise SystemExit(f"{options.data} has no {options.treebank}-train file")
    sentences = read_word_lines(source)
    word_count = sum(map(len, sentences))
    copy_count = -(-options.words // word_count)
    conllu, doc_bin, count_path = (
        options.work / f"search.{suffix}" for suffix in ("conllu", "spacy", "txt")
    )
    content = source.read_bytes()
    conllu.write_bytes(gzip.decompress(content) if source.suffix == ".gz" else content)
    corpus = [conllu] * copy_count
    write_doc_bin(sentences, doc_bin)
    run_command([*PPARSE, "search", PATTERN, source, "--count"])  # compiles the kernels
    inputs = {"spacy": [doc_bin] * copy_count, "udapi": corpus}
    commands = {"pparse": [*PPARSE, "search", PATTERN, *corpus, "--count", "-o", count_path]} | {
        peer: [sys.executable, __file__, peer, count_path, *inputs[peer]] for peer in options.parts
    }
    rows = {}
    for name, command in commands.items():
        start = get_child_cpu_seconds()
        cost = run_command(command)
        cpu_seconds = get_child_cpu_seconds() - start
        rows[name] = [int(count_path.read_text()), cost.seconds, cpu_seconds, cost.megabytes]
    print(f"{copy_count * word_count:,} words; {PATTERN}")
    print_rows(
        ["Tool", "Matches", "Seconds", "CPU seconds", "Peak MB"],
        [[name, *row] for name, row in rows.items()],
    )
    match_count, seconds, *_ = rows.pop("pparse")
    targets = []
    for peer, (peer_count, peer_seconds, *_) in rows.items():
        difference = abs(match_count - peer_count)
        targets += [
            check_target(f"Speed relative to {peer}", peer_seconds / seconds, TARGET_RATIO),
            check_target(f"Difference from {peer}'s count", difference, 0, is_upper_bound=True),
        ]
    print_targets(targets)


PEERS = {"spacy": count_with_spacy, "udapi": count_with_udapi}

if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in PEERS:  # a timed child process
        Path(sys.argv[2]).write_text(str(PEERS[sys.argv[1]](*sys.argv[3:])))
    else:
        main()
