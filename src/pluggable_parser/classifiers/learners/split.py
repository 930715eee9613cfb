"""Partition the training data by a template's value, and fit a copy of a classifier to each part.

A learner whose training time is quadratic in the number of examples becomes much faster, and the
parts can be trained in parallel.
"""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.learners.base import Learner
from pluggable_parser.classifiers.learners.information_gain import compute_gain_ratio
from pluggable_parser.classifiers.matrices import FeatureLayout
from pluggable_parser.classifiers.protocol import (
    FitContext,
    check_required_methods,
    is_parallel,
    make_classifier,
)
from pluggable_parser.classifiers.scoring import TrainingExamples, deserialize_scorer, train_scorers
from pluggable_parser.core.arrays import (
    Array,
    Floats,
    Ints,
    SerializedState,
    compute_offsets,
    require,
    validate_array,
)
from pluggable_parser.core.parameters import check_number
from pluggable_parser.errors import UserError, format_unknown_name
from pluggable_parser.kernels import kernel

# With fewer examples, the fits finish before a worker process has started.
_MIN_EXAMPLES_FOR_WORKERS = 20_000
_AUTO, _NONE = -1, -2  # special values of a column index


class Split(Learner):
    """Any classifier, with a copy for each value of a template. Rare values share one.

    Args:
        classifier: The base classifier: a name, an import path, a class or an instance.
        settings: The settings of the base classifier.
        split: The template to split by, or several joined by `or`, of which each decision uses the
            first that it has. `auto` selects templates by gain ratio; `none` disables splitting.
        min_part: The minimum number of examples in a part.
        max_part: With `auto`, a part with more examples is split further.
    """

    nominal = True

    def __init__(
        self,
        classifier: Any = "linearsvm",
        settings: Mapping[str, Any] | None = None,
        split: str | None = "auto",
        min_part: int = 1000,
        max_part: int = 15000,
    ) -> None:
        self.classifier = classifier
        self.settings = settings
        self.split = split
        self.min_part = min_part
        self.max_part = max_part

    @property
    def parallel(self) -> bool:  # type: ignore[override]
        return is_parallel(self.make_base_classifier())

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        for name, cls in CLASSIFIERS.registered.items():
            if state.get("classifier") == name:
                state["classifier"] = cls  # the name is not registered in a worker process
        return state

    def make_base_classifier(self) -> Any:
        """Return the unfitted classifier that is copied for each part."""
        if not isinstance(self.settings, Mapping | None):
            raise UserError(f"settings must be a dict like {{'C': 1}}, got {self.settings!r}")
        prototype = make_classifier(self.classifier, self.settings)
        check_required_methods(prototype)
        return prototype

    def fit(self, X: Ints, y: Array, context: FitContext | None = None) -> Self:
        """Partition the rows of `X`, and fit a copy of the base classifier to each part."""
        context = context or FitContext()
        prototype = self.make_base_classifier()
        check_number("min_part", self.min_part, 0, integer=True)
        check_number("max_part", self.max_part, 0, integer=True)
        templates = context.templates or {
            str(column): range(column, column + 1) for column in range(X.shape[1])
        }
        self._set_shape(X.shape[1], y.max() + 1)
        self.layout_ = FeatureLayout(
            list(templates),
            np.array([X[:, columns].max() for columns in templates.values()], np.int32),
            np.arange(len(templates), dtype=np.int32).repeat([*map(len, templates.values())]),
        )
        self.prior_ = (np.bincount(y) / len(y)).astype(np.float32)
        self.rules_ = self._build_rules(X, y, templates)
        ids, parts = self._convert_to_ids(X), self._partition_rows(X)
        self.part_classes_ = [np.unique(y[rows]).astype(np.int32) for rows in parts]
        part_examples = [
            TrainingExamples(
                ids[rows],
                classes.searchsorted(y[rows]).astype(np.int32),
                self.layout_,
                self.prior_[classes],
            )
            for rows, classes in zip(parts, self.part_classes_, strict=True)
        ]
        jobs = context.jobs if len(y) > _MIN_EXAMPLES_FOR_WORKERS else 1
        self.scorers_ = train_scorers(
            prototype, [(examples, context) for examples in part_examples], jobs
        )
        return self

    def decision_function(self, X: Ints) -> Floats:
        """Score each row of `X` with its part's scorer. Classes that the part lacks rank last."""
        self._check_width(X)
        ids, scores = self._convert_to_ids(X), np.empty((len(X), len(self.prior_)), np.float32)
        for rows, classes, scorer in zip(
            self._partition_rows(X), self.part_classes_, self.scorers_, strict=True
        ):
            if len(rows):
                part_scores = scorer.compute_scores(ids[rows])[:, : len(classes)]
                scores[rows] = part_scores.min(axis=1, keepdims=True) - 2 + self.prior_
                scores[rows[:, None], classes] = part_scores
        return scores

    def to_arrays(self) -> SerializedState:
        return {
            "shape": self._get_shape(),
            "counts": self.layout_.counts,
            "template_of": self.layout_.template_indices,
            "prior": self.prior_,
            "rules": self.rules_,
            "classes": self.part_classes_,
            "scorers": [scorer.stored() for scorer in self.scorers_],
        }

    @classmethod
    def from_arrays(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        split = cls()
        column_count, class_count = split._restore_shape(stored["shape"])
        counts = validate_array("counts", stored["counts"], np.int32, value_range=(0, 2**31))
        require(counts.sum() < 2**31, f"counts sums to {counts.sum()}, expected under 2**31")
        template_indices = validate_array(
            "template_of", stored["template_of"], np.int32, (column_count,), (0, len(counts))
        )
        split.layout_ = FeatureLayout([], counts, template_indices)
        split.prior_ = validate_array("prior", stored["prior"], np.float32, (class_count,))
        split.rules_ = validate_array(
            "rules", stored["rules"], np.int32, (len(stored["scorers"]) - 1, 3)
        )
        validate_array("rules[:, 1]", split.rules_[:, 1], np.int32, value_range=(0, column_count))
        split.part_classes_ = [
            validate_array("classes", classes, np.int32, value_range=(0, class_count))
            for classes in stored["classes"]
        ]
        require(
            all(map(len, split.part_classes_)),
            "classes has an empty array, expected at least 1 class in each part",
        )
        split.scorers_ = [
            deserialize_scorer(scorer, split.layout_, len(classes), trusted)
            for scorer, classes in zip(stored["scorers"], split.part_classes_, strict=True)
        ]
        return split

    def _build_rules(self, X: Ints, y: Array, templates: Mapping[str, range]) -> Ints:
        """Return the rules that route the rows of `X` to parts, as rows of (part, column, code).

        All examples start in part 0. Rule n moves those of `part` that have `code` in `column` to
        part n + 1.
        """
        single_columns = {
            name: columns[0] for name, columns in templates.items() if len(columns) == 1
        }
        column = _find_split_column(str(self.split), single_columns) if self.split else _NONE
        if column == _AUTO:
            return self._build_rules_by_gain_ratio(X, y, single_columns.values())
        codes = [] if column == _NONE else self._select_frequent_codes(X[:, column])
        return np.array([(0, column, code) for code in codes], np.int32).reshape(-1, 3)

    def _build_rules_by_gain_ratio(self, X: Ints, y: Array, columns: Collection[int]) -> Ints:
        """Return rules that split `X` until each part is small enough or cannot be split."""
        rules: list[tuple[int, int, int]] = []
        pending_parts = [(0, np.arange(len(y)))]
        while pending_parts:
            part, rows = pending_parts.pop()
            column = self._select_best_column(X[rows], y[rows], columns)
            if column is not None:
                values = X[rows, column]
                codes = self._select_frequent_codes(values)
                for code in codes:
                    rules.append((part, column, code))
                    pending_parts.append((len(rules), rows[values == code]))
                pending_parts.append((part, rows[~np.isin(values, codes)]))
        return np.array(rules, np.int32).reshape(-1, 3)

    def _select_best_column(self, X: Ints, y: Array, columns: Collection[int]) -> int | None:
        """Return the one of `columns` with the highest gain ratio, or `None` for no split."""
        if len(y) <= self.max_part:
            return None
        gain_ratios = {}
        for column in columns:
            if codes := self._select_frequent_codes(X[:, column]):
                parts = np.where(np.isin(X[:, column], codes), X[:, column], -1)
                gain_ratios[column] = compute_gain_ratio(parts, y)
        return max(gain_ratios, key=gain_ratios.__getitem__, default=None)

    def _select_frequent_codes(self, values: Ints) -> list[int]:
        """Return the codes in `values` whose part and remainder both reach `min_part` rows."""
        counts = np.bincount(values)
        codes = np.argsort(-counts, kind="stable")
        remainder_sizes = len(values) - counts[codes].cumsum()
        selected_codes: list[int] = codes[
            np.minimum(counts[codes], remainder_sizes) >= self.min_part
        ].tolist()
        return selected_codes

    def _partition_rows(self, X: Ints) -> list[Array]:
        """Return the indices of the rows of `X` in each part."""
        parts = np.zeros(len(X), np.int32)
        _route_rows(self.rules_, X, parts)
        ends = np.bincount(parts, minlength=len(self.rules_) + 1).cumsum()
        return np.split(np.argsort(parts, kind="stable"), ends[:-1])

    def _convert_to_ids(self, X: Ints) -> Array:
        """Convert the codes in `X` to feature ids. An unseen code becomes 0."""
        counts, template_indices = self.layout_.counts, self.layout_.template_indices
        is_known = (X > 0) & (counts[template_indices] >= X)
        return np.where(is_known, X + compute_offsets(counts)[template_indices], 0).astype(
            np.uint32
        )


def _find_split_column(names: str, columns: Mapping[str, int]) -> int:
    """Return the column of the first of the `or`-separated `names` that is in `columns`."""
    columns = {**columns, "auto": _AUTO, "none": _NONE}
    normalized_columns = {name.replace(" ", ""): column for name, column in columns.items()}
    for name in names.split(" or "):
        if name.replace(" ", "") in normalized_columns:
            return normalized_columns[name.replace(" ", "")]
    raise UserError(
        f"cannot split: {format_unknown_name('template', names, columns)}. If moves and labels "
        "have separate templates, name one of each, as in split='b0.tag or dependent.tag'"
    )


@kernel
def _route_rows(rules: Ints, X: Ints, parts: Ints) -> None:
    """Apply `rules` in order to each row of `X`, updating `parts[row]` from 0."""
    for row in range(len(X)):
        for rule in range(len(rules)):
            part, column, code = rules[rule]
            if parts[row] == part and X[row, column] == code:
                parts[row] = rule + 1
