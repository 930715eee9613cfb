"""The trace of a parse: the sequence of states and moves that builds one tree."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rich.cells import cell_len, set_cell_size

from pluggable_parser.drawing.escaping import escape_to_line

ROOT = "ROOT"
_MAX_TABLE_WORDS = 4  # of the stack and of the buffer, in a table


@dataclass(frozen=True)
class TraceArc:
    """An arc that a move creates.

    Attributes:
        head: The number of the head, counted from 1. The root is 0.
        dependent: The number of the dependent.
        label: The label, with any pseudo-projective marks.
    """

    head: int
    dependent: int
    label: str


@dataclass(frozen=True)
class FeatureWeight:
    """The contribution of one feature to the choice of a move.

    Attributes:
        template: The feature template.
        value: The value of the template in this state.
        weight: How much the move's margin over the best other move would fall without the feature.
    """

    template: str
    value: str
    weight: float

    def __str__(self) -> str:
        return escape_to_line(f"{self.weight:+.2f}  {self.template} = {self.value}")


@dataclass(frozen=True)
class TraceStep:
    """One parser state and the move made in it. Words are numbered from 1, and the root is 0.

    Attributes:
        stack: The words on the stack, with the top last.
        buffer: The words in the buffer, with the front first.
        move: The name of the move.
        arc: The arc that the move creates, if any.
        score: The score of the move; `None` if there was no choice, or there are no scores.
        scores: The score of each legal move, by name, the highest first.
        oracle: The name of the oracle's move; `None` if the oracle has none in this state.
        oracle_arc: The arc that the oracle's move creates, if any.
        features: The features that contributed most to the move, if `top` was given.
    """

    stack: list[int]
    buffer: list[int]
    move: str
    arc: TraceArc | None
    score: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    oracle: str | None = None
    oracle_arc: TraceArc | None = None
    features: list[FeatureWeight] = field(default_factory=list)

    @property
    def is_mistake(self) -> bool:
        """Whether the oracle has a move in this state, and its move or arc is different."""
        return self.oracle is not None and (self.oracle, self.oracle_arc) != (self.move, self.arc)


@dataclass(frozen=True)
class Trace:
    """The result of `explain`. `str` formats it as a table with one line per step.

    Attributes:
        system: The name of the transition system.
        words: The word forms.
        steps: The states and moves, in order.
        heads: The head of each word in the final tree, after lifted arcs are restored.
        labels: The label of each word in the final tree.
        has_model: Whether a model chose the moves, rather than the oracle.
    """

    system: str
    words: list[str]
    steps: list[TraceStep]
    heads: list[int]
    labels: list[str]
    has_model: bool

    def as_dict(self) -> dict[str, Any]:
        """Convert the trace to the object that `pparse explain --json` prints.

        Returns:
            The attributes by name, as nested dictionaries and lists.
        """
        return asdict(self)

    def format_word(self, number: int) -> str:
        """Format a word for display.

        Args:
            number: The number of the word, counted from 1, or 0 for the root.

        Returns:
            The form with control characters escaped, or `"ROOT"`.
        """
        return escape_to_line(self.words[number - 1]) if number else ROOT

    def format_arc(self, arc: TraceArc | None) -> str:
        """Format an arc for display.

        Args:
            arc: An arc of this trace, or `None`.

        Returns:
            Text such as `nsubj(bark, Dogs)`, or an empty string for `None`.
        """
        if arc is None:
            return ""
        head, dependent = self.format_word(arc.head), self.format_word(arc.dependent)
        return f"{escape_to_line(arc.label)}({head}, {dependent})"

    def format_oracle_move(self, step: TraceStep) -> str:
        """Format the oracle's move for the Oracle column.

        Args:
            step: A step of this trace.

        Returns:
            The oracle's move and arc if the step is a mistake, `"same"` if it is not, or `"?"` if
            the oracle has no move.
        """
        if step.is_mistake:
            return f"{step.oracle} {self.format_arc(step.oracle_arc)}".rstrip()
        return "same" if step.oracle else "?"

    def to_table(self) -> list[list[str]]:
        """Convert the trace to a table of strings.

        Returns:
            A header row and one row per step. The Score and Oracle columns are omitted if they
            would be empty, and the Oracle column also if there is no model.
        """
        steps = self.steps
        columns = {
            "Step": [str(number) for number in range(1, len(steps) + 1)],
            "Stack": [self._format_words(step.stack[::-1], reverse=True) for step in steps],
            "Buffer": [self._format_words(step.buffer) for step in steps],
            "Move": [escape_to_line(step.move) for step in steps],
            "Arc": [self.format_arc(step.arc) for step in steps],
        }
        if any(step.score is not None for step in steps):
            columns["Score"] = ["" if step.score is None else f"{step.score:.2f}" for step in steps]
        if self.has_model and any(step.oracle for step in steps):
            columns["Oracle"] = list(map(self.format_oracle_move, steps))
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def _format_words(self, numbers: list[int], reverse: bool = False) -> str:
        """Return the first words of `numbers` in brackets, reversed if `reverse` is true."""
        displayed_words = [self.format_word(number) for number in numbers[:_MAX_TABLE_WORDS]]
        if len(numbers) > _MAX_TABLE_WORDS:
            displayed_words.append("...")
        return f"[{' '.join(displayed_words[::-1] if reverse else displayed_words)}]"

    def __str__(self) -> str:
        table = self.to_table()
        widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
        header, *rows = (
            "  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() for row in table
        )
        lines = [header]
        for row, step in zip(rows, self.steps, strict=True):
            lines += [row, *(f"{'':8}{weight}" for weight in step.features)]
        return "\n".join(lines)
