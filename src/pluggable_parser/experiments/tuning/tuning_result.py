"""The result of a search, with its LAS gain on held-out trees."""

from dataclasses import dataclass

from pluggable_parser.evaluation.replications import LasGain
from pluggable_parser.evaluation.significance import SIGNIFICANCE_LEVEL, format_p_value
from pluggable_parser.experiments.runner.tables import MISSING_CELL, Table
from pluggable_parser.stages.options import TrainingConfig


@dataclass(frozen=True)
class EvaluatedChange:
    """An accepted change. Its scores include all earlier changes.

    Attributes:
        description: What changed.
        search_las: The LAS on the search data. It is optimistically biased, because changes are
            selected by it.
        held_out_las: The LAS on the held-out trees. In a long search, only some steps have one.
        template_count: The number of templates in the spec.
    """

    description: str
    search_las: float
    held_out_las: float | None
    template_count: int


@dataclass(frozen=True)
class TuningResult:
    """The result of `tune`. `str()` formats its table and summary as Markdown.

    Attributes:
        config: The best configuration, for `train(config=...)`.
        changes: The accepted changes. The first is the initial configuration.
        baseline_index: The index in `changes` that `gain` is measured from: the first change
            within `max_templates`.
        gain: The held-out LAS gain of the last change over the baseline.
        held_out_word_count: The number of held-out words.
        candidate_count: The number of candidates evaluated.
        is_finished: False if the time budget ended the search.
    """

    config: TrainingConfig
    changes: list[EvaluatedChange]
    baseline_index: int
    gain: LasGain
    held_out_word_count: int
    candidate_count: int
    is_finished: bool

    @property
    def table(self) -> Table:
        """The scores after each accepted change."""
        header = ["Change", "Templates", "LAS in the search", "Held-out LAS", "Held-out gain"]
        rows, previous_score = [], None
        for change in self.changes:
            score, held_out_cells = change.held_out_las, [MISSING_CELL, MISSING_CELL]
            if score is not None:
                held_out_cells = [
                    f"{score:.2f}",
                    MISSING_CELL if previous_score is None else f"{score - previous_score:+.2f}",
                ]
                previous_score = score
            search_cell = f"{change.search_las:.2f}"
            rows.append(
                [change.description, str(change.template_count), search_cell, *held_out_cells]
            )
        return Table("What each change gained", header, rows)

    @property
    def summary(self) -> str:
        """The held-out gain, its 95% confidence interval and its significance, in words."""
        las, margin = self.gain.las, self.gain.margin_of_error
        baseline = (
            "the first spec within --max-templates"
            if self.baseline_index
            else "the initial configuration"
        )
        suffix = "" if self.is_finished else " The time ran out; run the command again to resume."
        if not self.candidate_count:
            return f"No candidate was tried, so {baseline} is kept.{suffix}"
        if len(self.changes) == self.baseline_index + 1:
            return (
                f"None of {self.candidate_count:,} candidates was clearly better "
                f"than {baseline}.{suffix}"
            )
        gain_text = (
            f"On {self.held_out_word_count:,} held-out words, the changes to {baseline} yield "
            f"{las:+.2f} LAS (95% confidence interval {las - margin:+.2f} to {las + margin:+.2f}; "
            f"two-sided paired t-test over sentences, {format_p_value(self.gain.p_value)})."
        )
        if las <= 0:
            return f"{gain_text} The search gain did not generalise, so {baseline} is kept.{suffix}"
        if self.gain.p_value >= SIGNIFICANCE_LEVEL:
            return f"{gain_text} They are kept, but the gain is not significant.{suffix}"
        return f"{gain_text} The gain is significant.{suffix}"

    def __str__(self) -> str:
        return f"{self.table.to_markdown()}\n{self.summary}"

    _repr_markdown_ = __str__
