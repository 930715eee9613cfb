"""Trace the moves with which a model, or the oracle, builds the tree of one sentence."""

import logging
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.core.files import File
from pluggable_parser.core.parameters import check_number
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import apply_stage
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.stages.transition_parser.training.unreachable_trees import can_build_all_trees
from pluggable_parser.tools.explanation.feature_attribution import (
    compute_top_features,
    rank_legal_moves,
)
from pluggable_parser.tools.explanation.feature_names import format_label
from pluggable_parser.tools.explanation.oracle_evaluator import OracleEvaluator
from pluggable_parser.tools.explanation.sentence_lookup import find_sentence, require_complete_tree
from pluggable_parser.tools.explanation.trace import Trace, TraceArc, TraceStep
from pluggable_parser.transitions import DEFAULT_SYSTEM, SYSTEM_ALIASES, make_system
from pluggable_parser.transitions.diagnostics import (
    add_error_context,
    get_move_name,
    get_stack_and_buffer,
)
from pluggable_parser.transitions.parse_loop import Policy, extract_arcs, run_transitions
from pluggable_parser.transitions.pseudo_projective import DEFAULT_ENCODING
from pluggable_parser.transitions.state import NONE, State, make_initial_state
from pluggable_parser.transitions.system import LegalMoves, TransitionSystem
from pluggable_parser.treebank.corpus import Arcs, Treebank
from pluggable_parser.treebank.sources import Source
from pluggable_parser.treebank.validation import find_head_problems

MAX_WORDS = 500  # the size of a trace is quadratic in the sentence length

logger = logging.getLogger(__name__)


def explain(
    model: Parser | File | None,
    source: Source,
    *,
    sentence: int = 1,
    top: int = 0,
    **options: Any,
) -> Trace:
    """Trace the moves that build the tree of one sentence.

    Args:
        model: A parser or its model file. With `None`, the oracle chooses the moves.
        source: A path, an open file or a list of sentences.
        sentence: The number of the sentence in `source`, counted from 1.
        top: How many of the most influential features to report for each move.
        **options: Parsing options; or, with no model, `system` and `pseudo_projective`.

    Returns:
        The trace, with the stack, buffer and move of each step.

    Raises:
        InputError: If the sentence does not exist, has more than 500 words, or lacks a head that
            the oracle needs.
        UserError: If `model` is a pointer network, `top` is given without a classifier that has
            scores, or `system` or `pseudo_projective` is given with a model.

    Example:
        >>> tree = [{"form": "Dogs", "head": 2, "deprel": "nsubj"},
        ...         {"form": "bark", "head": 0, "deprel": "root"}]
        >>> print(explain(None, [tree], system="arc-standard"))
        Step  Stack             Buffer       Move       Arc
        1     [ROOT]            [Dogs bark]  shift
        2     [ROOT Dogs]       [bark]       shift
        3     [ROOT Dogs bark]  []           left-arc   nsubj(bark, Dogs)
        4     [ROOT bark]       []           right-arc  root(ROOT, bark)
    """
    check_number("sentence", sentence, 0, integer=True)
    check_number("top", top, 0, inclusive=True, integer=True)
    explicit_options = {key: value for key, value in options.items() if value is not None}
    if model is None:
        if top:
            raise UserError(
                f"--top {top} requires a model, because the oracle has no feature weights"
            )
        return _trace_oracle(
            source, sentence, TrainingConfig.from_options(None, **explicit_options)
        )
    for name in explicit_options.keys() & {"system", "pseudo_projective"}:
        raise UserError(f"{name} cannot be combined with a model, which has its own {name}")
    parser = model if isinstance(model, Parser) else load(model)
    return _trace_model(parser, source, sentence, top, explicit_options)


def _trace_oracle(source: Source, number: int, config: TrainingConfig) -> Trace:
    """Trace the oracle on sentence `number` of `source`."""
    sentence, _ = find_sentence(source, number, config.format, config.encoding)
    tree = require_complete_tree(_check_length(sentence))
    system_name = config.system or DEFAULT_SYSTEM
    system = make_system(system_name)
    steps = []
    state = make_initial_state(
        tree.starts, np.array([(tree.heads == 0).sum() == 1]), system.root_last
    )
    evaluator = OracleEvaluator(system, state, tree, config.pseudo_projective)

    def follow_oracle(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        moves, labels = evaluator.oracle(sentences, legal_moves)
        step = _make_step(system, state, legal_moves, move := int(moves[0]))
        steps.append(
            replace(step, oracle=step.move, oracle_arc=evaluator.get_arc(legal_moves, move))
        )
        return moves, labels

    with add_error_context(tree):
        run_transitions(system, state, follow_oracle)
    arcs = Arcs(tree.heads, tree.columns["deprel"])
    built_heads = extract_arcs(state)[0]
    if (
        not can_build_all_trees(system, config.pseudo_projective)
        and (built_heads != tree.heads).any()
    ):
        logger.warning(
            "%s cannot build this tree's crossing arcs, so some arcs are wrong.", system_name
        )
        arcs = Arcs(built_heads, arcs.labels)
    return _build_trace(
        SYSTEM_ALIASES.get(system_name, system_name),
        tree,
        steps,
        evaluator.labels,
        arcs,
        has_model=False,
    )


def _trace_model(
    model: Parser, source: Source, number: int, top: int, options: dict[str, Any]
) -> Trace:
    """Trace `model` on sentence `number` of `source`, with the oracle's moves if it has a tree."""
    parser, pipeline = model.parsing_stage, model.make_pipeline(**options)
    if not isinstance(parser, TransitionParser):
        raise UserError(
            "model is a pointer network, which has no stack or buffer to show; "
            "expected a transition parser"
        )
    classifier = parser.classifiers.get(MOVE_CLASSIFIER)
    has_scores = bool(classifier and classifier.has_scores)
    if top and not has_scores:
        raise UserError(
            f"--top {top} requires a classifier that returns scores, not only predictions"
        )
    format_and_encoding = pipeline.options.format, pipeline.options.encoding
    if format_and_encoding[0] == "raw":
        source, format_and_encoding = (
            model.parse_all(cast(File, source), **options),
            ("conll", "utf-8"),
        )
    sentence = _check_length(find_sentence(source, number, *format_and_encoding)[0])
    pipeline.annotate(sentence)  # raises the same input errors as `parse`
    words = sentence.with_blank_columns(pipeline.replaced_columns)
    for stage in model.stages[: model.stages.index(parser)]:
        words = apply_stage(stage, words, pipeline.options)
    words = parser.checks.normalize_tag_case(words)

    batch = parser.make_initial_batch(words, np.full(1, parser.labels.single_root))
    evaluator, steps = None, []
    if (
        pipeline.options.format != "raw"
        and (sentence.heads >= 0).all()
        and not find_head_problems(sentence)
    ):
        encoding = model.training["config"].get("pseudo_projective", DEFAULT_ENCODING)
        evaluator = OracleEvaluator(parser.system, batch.state, sentence, encoding)

    def wrap_policy(policy: Policy) -> Policy:
        def choose_and_record(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
            moves, labels = policy(sentences, legal_moves)
            step = _make_step(parser.system, batch.state, legal_moves, move := int(moves[0]))
            if has_scores:
                step = _add_scores(step, parser, batch, sentences, legal_moves, move, top)
            if (
                evaluator
                and (best_move := evaluator.find_best_move(sentences, legal_moves, move))
                is not None
            ):
                oracle_move = get_move_name(parser.system, best_move)
                step = replace(
                    step, oracle=oracle_move, oracle_arc=evaluator.get_arc(legal_moves, best_move)
                )
            steps.append(step)
            return moves, labels

        return choose_and_record

    arcs = parser.decode_batch(words, batch, pipeline.options, None, wrap_policy).arcs
    labels = [format_label(parser, label) for label in extract_arcs(batch.state)[1]]
    words = words.with_columns(form=sentence.columns["form"])  # a pipeline has normalised them
    return _build_trace(
        model.training["config"]["system"], words, steps, labels, arcs, has_model=True
    )


def _check_length(sentence: Treebank) -> Treebank:
    """Return `sentence`, raising `InputError` if it has more than `MAX_WORDS` words."""
    if (length := sentence.word_count) > MAX_WORDS:
        raise InputError(
            f"{sentence.get_location(0)}: the sentence has {length:,} words; the limit for "
            f"explain is {MAX_WORDS}"
        )
    return sentence


def _make_step(
    system: TransitionSystem, state: State, legal_moves: LegalMoves, move: int
) -> TraceStep:
    """Record `move` in `state`. Its arc is unlabelled: some parsers label only the final tree."""
    arc = None
    if legal_moves.dependent[0, move] != NONE:
        head, dependent = state.position[
            [legal_moves.head[0, move], legal_moves.dependent[0, move]]
        ].tolist()
        arc = TraceArc(head, dependent, "")
    return TraceStep(*get_stack_and_buffer(state, 0), get_move_name(system, move), arc)


def _add_scores(
    step: TraceStep,
    parser: TransitionParser,
    batch: StateBatch,
    sentences: Ints,
    legal_moves: LegalMoves,
    move: int,
    top: int,
) -> TraceStep:
    """Return `step` with the scores of the legal moves and the `top` features for `move`."""
    move_scores = parser.scorer.score_moves(batch, sentences, legal_moves)
    options = rank_legal_moves(parser, batch, move_scores, legal_moves)
    if move not in options:
        return step

    def format_move(move: int) -> str:
        move_name = get_move_name(parser.system, move)
        if parser.system.ranks_heads:
            return f"{move_name} to {batch.state.position[legal_moves.head[0, move]]}"
        return move_name

    scores = {
        format_move(legal_move): round(float(move_scores.scores[0, option]), 4)
        for legal_move, option in options.items()
    }
    compared_moves = [(move, options.pop(move)), *options.items()][:2]
    features = []
    if top and len(compared_moves) == 2:
        features = compute_top_features(parser, batch, sentences, legal_moves, compared_moves, top)
    return replace(step, score=scores[format_move(move)], scores=scores, features=features)


def _build_trace(
    system: str,
    words: Treebank,
    steps: list[TraceStep],
    labels: list[str],
    tree: Arcs,
    has_model: bool,
) -> Trace:
    """Build the trace, giving the arc of each step its dependent's entry in `labels`."""
    labelled_steps = [
        replace(step, arc=step.arc and replace(step.arc, label=labels[step.arc.dependent - 1]))
        for step in steps
    ]
    forms = words.columns["form"].strings()
    return Trace(
        system, forms, labelled_steps, tree.heads.tolist(), tree.labels.strings(), has_model
    )
