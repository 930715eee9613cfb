"""Compare MaltParser's nine algorithms in both parsers, with its XML files and our specs."""

from argparse import Namespace
from statistics import mean

from peers import (
    Malt,
    Pparse,
    check_target,
    make_plain_copy,
    make_unparsed_corpus,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)

TREEBANKS = ("sv_lines", "nl_lassysmall", "pt_bosque")
# MaltParser's stock feature model for each algorithm, as it is named in its jar.
XML_FILES = {
    "nivreeager": "NivreEager",
    "nivrestandard": "NivreStandard",
    "stackproj": "StackProjective",
    "stackeager": "StackSwap",
    "stacklazy": "StackSwap",
    "covproj": "CovingtonProjective",
    "covnonproj": "CovingtonNonProjective",
    "planar": "PlanarEager",
    "2planar": "2PlanarEager",
}


def measure_accuracy(options: Namespace) -> None:
    """Compare LAS with each parser's defaults; pparse's include pseudo-projective encoding."""
    pparse, malt = Pparse(options.work), Malt(options.malt, options.work)
    rows, targets = [], []
    for algorithm, file in XML_FILES.items():
        xml = malt.extract_resource(f"appdata/features/liblinear/conllu/{file}.xml")
        malt_scores, xml_scores, spec_scores = [], [], []
        for treebank in options.treebanks:
            train, test = (
                make_plain_copy(options.data, treebank, part, options.work)
                for part in ("train", "test")
            )
            name = f"{treebank}-{algorithm}"
            malt.train(f"{name}-xml", train, "-a", algorithm, "-F", xml, use_cache=True)
            pparse.train(f"{name}-xml", train, "--system", algorithm, "--features", xml)
            pparse.train(name, train, "--system", algorithm)
            malt_scores.append(score_las(malt, f"{name}-xml", test))
            xml_scores.append(score_las(pparse, f"{name}-xml", test))
            spec_scores.append(score_las(pparse, name, test))
        print(algorithm, malt_scores, xml_scores, spec_scores, flush=True)
        margins = [
            xml_score - malt_score
            for xml_score, malt_score in zip(xml_scores, malt_scores, strict=True)
        ]
        rows.append(
            [algorithm, mean(malt_scores), mean(xml_scores), min(margins), mean(spec_scores)]
        )
        targets += [
            check_target(f"{algorithm}, its XML, mean lead", mean(margins), -0.3),
            check_target(f"{algorithm}, its XML, least lead", min(margins), -0.7),
            check_target(
                f"{algorithm}, our spec, mean lead", mean(spec_scores) - mean(malt_scores), 2
            ),
        ]
    print_rows(["Mean LAS", "MaltParser", "LAS, XML", "Minimum gain", "LAS, spec"], rows)
    print_targets(targets)


def measure_speed(options: Namespace) -> None:
    """Compare speed on two cores, with the first treebank's models from `measure_accuracy`."""
    pparse, malt = Pparse(options.work), Malt(options.malt, options.work)
    treebank, output_path = options.treebanks[0], options.work / "parsed"
    corpus, word_count = make_unparsed_corpus(options.data, options.work, 1_000_000, treebank)
    rows, targets = [], []
    for algorithm in XML_FILES:
        name = f"{treebank}-{algorithm}"
        models = (malt, f"{name}-xml"), (pparse, f"{name}-xml"), (pparse, name)
        speeds = [
            word_count / parser.parse(model, corpus, output_path, 2).seconds
            for parser, model in models
        ]
        rows.append([algorithm, *speeds])
        targets.append(
            check_target(f"{algorithm}, times MaltParser", min(speeds[1:]) / speeds[0], 10)
        )
    print_rows([f"Words/s, of {word_count:,}", "MaltParser", "XML", "spec"], rows)
    print_targets(targets)


if __name__ == "__main__":
    parts = {"accuracy": measure_accuracy, "speed": measure_speed}
    options = parse_arguments(__doc__, list(parts), treebanks=TREEBANKS)
    for part in options.parts:
        parts[part](options)
