"""Compare the results of rudnick-2012.toml with the paper's, and test the paper's claims.

Usage: python experiments/rudnick_2012.py rudnick/results.csv
"""

import argparse
import csv
from collections.abc import Callable
from pathlib import Path

LANGUAGES = ("Danish", "Dutch", "Portuguese", "Swedish")

# Figure 4 of the paper: LAS/UAS for each language on its smallest set, then on its largest.
PAPER_SCORES = {
    "libsvm": "75/81 54/59 79/84 73/81  81/86 69/72 84/80 83/89",
    "linearsvm": "77/84 55/62 79/86 75/84  81/86 68/72 83/88 83/89",
    "logistic": "71/79 50/57 77/83 69/78  77/83 64/68 80/84 76/84",
    "tree": "67/75 50/58 74/81 65/74  74/82 63/68 79/85 76/84",
    "knn": "68/76 51/58 72/80 63/75  76/83 64/68 78/85 73/82",
    "naivebayes": "58/66 44/52 68/75 57/64  62/69 54/58 71/77 63/69",
}
LINEAR_CLASSIFIERS = ("linearsvm", "logistic")
SVMS = ("libsvm", "linearsvm")
UNSPLIT = "libsvm unsplit"
SMALLEST_SIZE = 1000

Row = dict[str, str]
Point = dict[tuple[str, str], Row]  # by classifier and spec
LasByClassifier = dict[str, float]  # by classifier


def read_points(path: Path) -> dict[tuple[str, int], Point]:
    """Read `results.csv`, and group its rows by (treebank, training size)."""
    points: dict[tuple[str, int], Point] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if not row["las"]:
                raise SystemExit(f"{path} has runs that did not finish")
            point = points.setdefault((row["treebank"], int(row["sentences"])), {})
            point[row["classifier"], row["features"]] = row
    return points


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print()


def print_scores(title: str, points: list[Point], paper_offset: int) -> None:
    """Print LAS/UAS per language. `paper_offset` indexes the first score in `PAPER_SCORES`."""
    rows = []
    for classifier, spec in points[0]:
        paper_scores = PAPER_SCORES.get(classifier, "").split()[paper_offset:]
        cells = [f"{classifier}, `{spec}`" if classifier in LINEAR_CLASSIFIERS else classifier]
        for index, point in enumerate(points):
            row = point[classifier, spec]
            paper_cell = f" ({paper_scores[index]})" if paper_scores else ""
            cells.append(f"{float(row['las']):.1f}/{float(row['uas']):.1f}{paper_cell}")
        rows.append(cells)
    print_table([title, *LANGUAGES], rows)


def get_best_non_svm_las(las_by_classifier: LasByClassifier) -> float:
    return max(score for name, score in las_by_classifier.items() if name not in (*SVMS, UNSPLIT))


# Maps a claim to whether it concerns only the smallest sets, and to its predicate on one point.
CLAIMS: dict[str, tuple[bool, Callable[[LasByClassifier], bool]]] = {
    "Both SVMs beat every other learner": (
        False,
        lambda las_by_classifier: (
            min(las_by_classifier[name] for name in SVMS) > get_best_non_svm_las(las_by_classifier)
        ),
    ),
    "Linear beats polynomial on the smallest sets": (
        True,
        lambda las_by_classifier: las_by_classifier["linearsvm"] > las_by_classifier["libsvm"],
    ),
    "The same, against the unsplit LIBSVM": (
        True,
        lambda las_by_classifier: las_by_classifier["linearsvm"] > las_by_classifier[UNSPLIT],
    ),
    "Memory-based learning does not win on the smallest sets": (
        True,
        lambda las_by_classifier: las_by_classifier["knn"] < max(las_by_classifier.values()),
    ),
    "Naive Bayes is last": (
        False,
        lambda las_by_classifier: (
            las_by_classifier["naivebayes"] == min(las_by_classifier.values())
        ),
    ),
}


def get_scores(point: Point, linear_spec: str) -> LasByClassifier:
    """Return each classifier's LAS at `point`, using `linear_spec` for the linear classifiers."""
    specs = {
        name: linear_spec if name in LINEAR_CLASSIFIERS else "malt-libsvm" for name, _ in point
    }
    return {name: float(point[name, spec]["las"]) for name, spec in specs.items()}


def print_claims(points: dict[tuple[str, int], Point]) -> None:
    """Print the number of points at which each claim holds."""
    rows = []
    for claim, (smallest_only, predicate) in CLAIMS.items():
        tested_points = [
            point
            for (_, size), point in points.items()
            if size == SMALLEST_SIZE or not smallest_only
        ]
        counts = [
            sum(predicate(get_scores(point, spec)) for point in tested_points)
            for spec in ("malt-libsvm", "malt")
        ]
        rows.append([claim, *(f"{count} of {len(tested_points)}" for count in counts)])
    print_table(["Points at which it holds", "All on `malt-libsvm`", "Linear ones on `malt`"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the study's results.csv")
    points = read_points(parser.parse_args().results)
    largest_size_keys = [max(key for key in points if key[0] == language) for language in LANGUAGES]
    print_scores("1,000 sentences", [points[language, SMALLEST_SIZE] for language in LANGUAGES], 0)
    print_scores("All sentences", [points[key] for key in largest_size_keys], len(LANGUAGES))
    print_claims(points)


if __name__ == "__main__":
    main()
