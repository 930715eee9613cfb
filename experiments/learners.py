"""Compare the classic learners with MaltParser, TiMBL and Rudnick (2012).

Danish is scored by the CoNLL-X scheme. MaltParser's slow runs are cached in the work directory.
"""

import re
import subprocess
import time
from pathlib import Path

import numpy as np
from measure import read_word_lines, write_sentences
from peers import (
    Malt,
    Pparse,
    check_target,
    make_plain_copy,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)

import pluggable_parser as pp
from pluggable_parser.classifiers.learners.knn import NearestNeighbours

MALT_OPTIONS = {"libsvm": ["-l", "libsvm"], "logistic": ["-l", "liblinear", "-llo", "-s_0"]}
PAPER_LAS = {"tree": 67, "knn": 68, "naivebayes": 58}  # Figure 4: Danish, 1,000 sentences
TIMBL_QUERY_COUNT = 5000


class Benchmark:
    """The comparisons on the Danish treebank."""

    def __init__(self, data: Path, work_directory: Path, classpath: str) -> None:
        self.work_directory = work_directory
        self.pparse, self.malt = Pparse(work_directory), Malt(classpath, work_directory)
        self.train, self.test = (
            make_plain_copy(data, "da_cdt", part, work_directory) for part in ("train", "test")
        )

    def measure_small_set(self) -> None:
        """Compare LAS when training on the first 1,000 Danish sentences."""
        train = write_sentences(
            read_word_lines(self.train)[:1000], self.work_directory / "da_cdt-1000.conll"
        )
        bounds = {learner: score - 3.0 for learner, score in PAPER_LAS.items()}
        for learner in MALT_OPTIONS:
            bounds[learner] = self._run_malt(learner, "da_cdt-1000", train)[0] - 1
        print_targets(
            [
                check_target(
                    f"{learner}, LAS", self._run_pparse(learner, "da_cdt-1000", train)[0], bound
                )
                for learner, bound in bounds.items()
            ]
        )

    def measure_full_set(self) -> None:
        """Compare LAS and training time on all of Danish, with MaltParser's features."""
        malt_learners = {"libsvm": "libsvm", "polysvm": "libsvm", "logistic": "logistic"}
        malt_results = {
            learner: self._run_malt(learner, "da_cdt", self.train) for learner in MALT_OPTIONS
        }
        pparse_results = {
            learner: self._run_pparse(learner, "da_cdt", self.train) for learner in malt_learners
        }
        print_rows(
            ["Learner", "LAS", "Training, s", "MaltParser's LAS", "Its training, s"],
            [
                [learner, *pparse_results[learner], *malt_results[malt_learner]]
                for learner, malt_learner in malt_learners.items()
            ],
        )
        rows = [
            check_target(
                f"{learner}, times faster to train",
                malt_results[malt_learner][1] / pparse_results[learner][1],
                50 if learner == "polysvm" else 5,
            )
            for learner, malt_learner in malt_learners.items()
        ]
        print_targets(
            [
                *rows,
                check_target(
                    "polysvm, LAS", pparse_results["polysvm"][0], malt_results["libsvm"][0]
                ),
            ]
        )

    def compare_with_timbl(self) -> None:
        """Classify the same parser states with `knn` and TiMBL (its defaults, one core)."""
        X, y, queries = self._collect_instances()
        for name, table in {"train": [X, y], "test": [queries, y[: len(queries)]]}.items():
            np.savetxt(self.work_directory / f"timbl-{name}", np.column_stack(table), "%d")
        command = ["timbl", "-f", "timbl-train", "-t", "timbl-test", "-o", "timbl-out"]
        completed_process = subprocess.run(
            command, cwd=self.work_directory, check=True, capture_output=True, text=True
        )
        timbl_speed = float(
            re.findall(r"\(([\d.]+) p/s\)", completed_process.stdout + completed_process.stderr)[-1]
        )
        knn = NearestNeighbours(k=1, voting="majority").fit(X, y)
        start = time.perf_counter()
        predicted = knn.predict(queries)
        speed = len(queries) / (time.perf_counter() - start)
        agreement = (predicted == np.loadtxt(self.work_directory / "timbl-out")[:, -1]).mean()
        print_rows(
            ["Training states", "Test states", "knn, states/s", "TiMBL, states/s"],
            [[len(X), len(queries), speed, timbl_speed]],
        )
        print_targets(
            [
                check_target("Agreement, %", 100 * float(agreement), 99),
                check_target("Times faster to classify", speed / timbl_speed, 5),
            ]
        )

    def _run_pparse(self, learner: str, size: str, train: Path) -> tuple[float, float]:
        """Return the LAS and the training time in seconds."""
        name, features = f"{size}-{learner}", "malt" if learner == "logistic" else "malt-libsvm"
        cost = self.pparse.train(name, train, "--classifier", learner, "--features", features)
        return score_las(self.pparse, name, self.test, "conllx"), cost.seconds

    def _run_malt(self, learner: str, size: str, train: Path) -> tuple[float, float]:
        name = f"{size}-{learner}"
        cost = self.malt.train(name, train, *MALT_OPTIONS[learner], use_cache=True)
        blank = write_sentences(
            read_word_lines(self.test), self.work_directory / "blank-danish.conll", blank=True
        )
        output_path = self.work_directory / f"{name}-parsed-by-malt.conll"
        self.malt.parse(name, blank, output_path, use_cache=True)
        return pp.evaluate(self.test, output_path, scheme="conllx").las, cost.seconds

    def _collect_instances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the training states, their classes, and a sample of the test set's states."""
        training, test_states = [], []

        class RecordingClassifier(NearestNeighbours):
            def fit(self, X, y):
                training.extend([X, y])
                return super().fit(X, y)

            def decision_function(self, X):
                test_states.append(X)
                return super().decision_function(X)

        parser = pp.train(
            self.train, classifier=RecordingClassifier(k=1), features="malt-libsvm", savable=False
        )
        test_states.clear()
        parser.parse_file(self.test, self.work_directory / "parsed", jobs=1)
        queries = np.random.default_rng(0).permutation(np.concatenate(test_states))[
            :TIMBL_QUERY_COUNT
        ]
        return *training, queries


if __name__ == "__main__":
    parts = {
        "small": Benchmark.measure_small_set,
        "full": Benchmark.measure_full_set,
        "timbl": Benchmark.compare_with_timbl,
    }
    options = parse_arguments(__doc__, list(parts))
    benchmark = Benchmark(options.data, options.work, options.malt)
    for part in options.parts:
        parts[part](benchmark)
