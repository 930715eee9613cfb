"""`check_system` accepts the built-in systems, and reports the state and the move of a failure."""

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.transitions import SYSTEMS
from pluggable_parser.transitions.arc_hybrid import ArcHybrid
from pluggable_parser.transitions.arc_standard import LEFT_ARC, RIGHT_ARC, SHIFT, ArcStandard
from pluggable_parser.transitions.state import NONE, add_arc, pop, push, stack_word, unshift
from pluggable_parser.transitions.swap import SWAP, Swap
from pluggable_parser.transitions.system import allow_arc


class ShiftOnlyOracle(ArcStandard):
    @staticmethod
    def oracle(state, gold, sentences, legal_moves, moves):
        moves[:] = SHIFT


class OutOfRangeOracle(ArcStandard):
    @staticmethod
    def oracle(state, gold, sentences, legal_moves, moves):
        moves[:] = 7


class WrongArcOracle(ArcStandard):
    @staticmethod
    def oracle(state, gold, sentences, legal_moves, moves):
        moves[:] = 2 - legal_moves.legal[:, ::-1].argmax(axis=1)


class ZeroCosts(ArcHybrid):
    @staticmethod
    def costs(state, gold, sentences, legal_moves, costs):
        costs[:, RIGHT_ARC] = 0


class NoLegalMove(ArcStandard):
    @staticmethod
    def offer(state, sentences, legal_moves):
        legal_moves.legal[:, SHIFT] = state.depth[sentences] == 1


class MultipleRoots(ArcStandard):
    @staticmethod
    def offer(state, sentences, legal_moves):
        unconstrained_state = state._replace(single_root=state.single_root & False)
        ArcStandard.offer(unconstrained_state, sentences, legal_moves)


class FalselyProjective(Swap):
    projective = True


class NonTerminating(Swap):
    @staticmethod
    def offer(state, sentences, legal_moves):
        Swap.offer(state, sentences, legal_moves)
        legal_moves.legal[:, SWAP] = legal_moves.legal[:, LEFT_ARC]


def make_extra_move_system(get_arc=lambda state, root, top: (NONE, NONE), apply_extra=None):
    """Return arc-standard with a move `extra`, legal if the stack is the root and one word."""
    extra_move = len(ArcStandard.moves)

    class ExtraMove(ArcStandard):
        moves = (*ArcStandard.moves, "extra")

        @staticmethod
        def offer(state, sentences, legal_moves):
            ArcStandard.offer(state, sentences, legal_moves)
            for row in (state.depth[sentences] == 2).nonzero()[0]:
                root, top = state.root[sentences[row]], stack_word(state, sentences[row], 0)
                allow_arc(legal_moves, row, extra_move, *get_arc(state, root, top))

        @staticmethod
        def apply(state, sentences, moves):
            is_extra = moves == extra_move
            ArcStandard.apply(state, sentences[~is_extra], moves[~is_extra])
            for sentence in sentences[is_extra] if apply_extra else ():
                apply_extra(state, sentence)

    return ExtraMove


def make_repeating_system(operation, count):
    def apply_extra(state, sentence):
        for _ in range(count):
            operation(state, sentence)

    return make_extra_move_system(apply_extra=apply_extra)


def make_raising_system(method_name):
    """Return arc-hybrid with a method that raises if the stack is exactly words 1 and 3."""

    def call_or_raise(state, *arguments):
        sentences = arguments[method_name in ("oracle", "costs")]
        for sentence in sentences[state.depth[sentences] == 2]:
            if [state.position[stack_word(state, sentence, index)] for index in (1, 0)] == [1, 3]:
                raise KeyError("test error")
        getattr(ArcHybrid, method_name)(state, *arguments)

    return type("Raising", (ArcHybrid,), {method_name: staticmethod(call_or_raise)})


def add_self_loop(state, sentence):
    top = stack_word(state, sentence, 0)
    add_arc(state, sentence, top, top, 0)


def move_front_past_end(state, sentence):
    state.front[sentence] = state.end[sentence] + 1


def fill_stack(state, sentence):
    push(state, sentence, state.root[sentence])
    state.depth[sentence] = 99


ANY_STACK, ONE_WORD_STACK = r"[\w .]*", r"ROOT \d+"
FAILURES = {
    "illegal move": (ShiftOnlyOracle, "ROOT 1", "chose shift, which is not legal"),
    "unknown move": (OutOfRangeOracle, "ROOT", "chose move 7, which is not legal"),
    "wrong arc": (
        WrongArcOracle,
        ANY_STACK,
        r"oracle chose right-arc, whose arc (ROOT|\d) -> \d is not in the tree",
    ),
    "wrong costs": (ZeroCosts, ANY_STACK, r"lowest `costs`, the parser chose \w+-arc, whose arc"),
    "no legal move": (NoLegalMove, "ROOT 1", "offered no legal move. Previous move: shift"),
    "several roots": (MultipleRoots, ONE_WORD_STACK, "right-arc creates several roots"),
    "crossing arcs": (FalselyProjective, ANY_STACK, r"\w+-arc creates crossing arcs"),
    "no termination": (NonTerminating, ANY_STACK, "not terminate.*Previous move: (swap|shift)"),
    "foreign head": (
        make_extra_move_system(lambda state, root, top: (NONE, top)),
        "ROOT 1",
        "extra is offered, and has a head that is not in the sentence",
    ),
    "foreign dependent": (
        make_extra_move_system(lambda state, root, top: (top, len(state.head))),
        "ROOT 1",
        "extra is offered, and has a dependent that is not in the sentence",
    ),
    "root as dependent": (
        make_extra_move_system(lambda state, root, top: (top, root)),
        "ROOT 1",
        "extra is offered, and gives the root a head",
    ),
    "second head": (
        make_extra_move_system(lambda state, root, top: (top, state.leftmost[top])),
        "ROOT 2",
        "extra is offered, and its arc 2 -> 1 gives a word a second head",
    ),
    "cycle": (
        make_extra_move_system(lambda state, root, top: (top, top)),
        "ROOT 1",
        "extra creates a cycle",
    ),
    "cycle in apply": (make_repeating_system(add_self_loop, 1), "ROOT 1", "extra creates a cycle"),
    "stack underflow": (make_repeating_system(pop, 3), "ROOT 1", "extra pops an empty stack"),
    "stack overflow": (make_repeating_system(fill_stack, 1), "ROOT 1", "extra overflows the stack"),
    "buffer underflow": (
        make_repeating_system(move_front_past_end, 1),
        "ROOT 1",
        "extra shifts from an empty buffer",
    ),
    "buffer overflow": (
        make_extra_move_system(
            apply_extra=lambda state, sentence: [
                (push(state, sentence, NONE), unshift(state, sentence)) for _ in range(3)
            ]
        ),
        "ROOT 1",
        "extra overflows the buffer",
    ),
    "exception in apply": (
        make_raising_system("apply"),
        "1 3",
        r"applying (shift|\w+-arc) raised KeyError: 'test error'",
    ),
    **{
        f"exception in {method_name}": (
            make_raising_system(method_name),
            "1 3",
            f"`{method_name}` raised KeyError: 'test error'. Previous move: shift",
        )
        for method_name in ("offer", "oracle", "costs")
    },
}


@pytest.mark.parametrize("system_name", SYSTEMS.built_in)
def test_built_in_systems_pass(system_name):
    assert pp.check_system(system_name) is None


@pytest.mark.parametrize(("system", "stack", "reason"), FAILURES.values(), ids=FAILURES)
def test_failure_names_sentence_state_and_move(system, stack, reason):
    sentence = r"(heads \[[\d, ]+\]|on a \d+-word sentence)"
    state = rf"with the stack \[{stack}\] and the buffer \[[\w .]*\]"
    with pytest.raises(pp.PluginError, match=f"{sentence}, {state}: .*{reason}"):
        pp.check_system(system)


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (dict, "not a TransitionSystem"),
        (type("WrongSpecs", (ArcStandard,), {"specs": "swap"}), "unknown word 'swapped0'"),
    ],
)
def test_invalid_definition_is_rejected(system, message):
    with pytest.raises(pp.PluginError, match=message):
        pp.check_system(system)


def test_training_error_names_sentence_state_and_move(monkeypatch):
    monkeypatch.setitem(SYSTEMS.registered, "faulty", ShiftOnlyOracle)
    message = (
        r"sentence \d+ \(.*train.conllu, line \d+\), with the stack \[ROOT \w+/1 .*chose shift"
    )
    with pytest.raises(pp.UserError, match=message):
        pp.train(sample.TRAIN, system="faulty")


def test_registered_name_shadows_built_in_system_except_in_its_models(monkeypatch):
    built_in_model = pp.train(sample.TRAIN, system="planar", sentences=10).to_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(SYSTEMS, "registered", {})
        custom_class = pp.register_system("planar")(type("Custom", (ArcStandard,), {}))
        custom_model = pp.train(sample.TRAIN, system="planar", sentences=10).to_bytes()
        assert type(pp.load(built_in_model).parsing_stage.system).__name__ == "Planar"
        assert type(pp.load(custom_model).parsing_stage.system) is custom_class
    with pytest.raises(pp.ModelError, match="Custom"):
        pp.load(custom_model)
