import numpy as np
import pytest
import torch

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import UserError
from pluggable_parser.stages.neural.devices import use_single_thread
from pluggable_parser.stages.neural.network import NO_WORD
from pluggable_parser.stages.neural.systems.pointing import NO_TARGET, DecodingConstraints
from pluggable_parser.stages.neural.systems.top_down import StackStates, TopDownPointer
from pluggable_parser.treebank.token_lists import to_token_list, to_treebank

CPU = torch.device("cpu")


def test_oracle_orders_children_inside_out():
    oracle = TopDownPointer().compute_oracle_steps(np.array([3, 3, 0, 3, 3]), np.arange(10, 15))
    assert oracle.targets.tolist() == [3, 2, 2, 1, 1, 4, 4, 5, 5]
    assert oracle.labels[oracle.labels != NO_TARGET].tolist() == [12, 11, 10, 13, 14]
    assert oracle.context[:4].tolist() == [
        [0, NO_WORD, NO_WORD],
        [3, 0, NO_WORD],
        [2, 3, NO_WORD],
        [3, 0, 2],
    ]


@pytest.mark.parametrize("single_root", [True, False])
def test_oracle_steps_are_legal_and_rebuild_every_tree(enumerate_trees, single_root):
    trees = enumerate_trees(4, single_root)
    oracle_steps = [TopDownPointer().compute_oracle_steps(tree, tree) for tree in trees]
    contexts, targets, _ = (
        torch.tensor(np.array(field)) for field in zip(*oracle_steps, strict=True)
    )
    assert targets.shape[1] == 2 * 4 - 1
    top = torch.zeros(len(trees), 1, dtype=torch.int64)
    stacks = StackStates(top, top + NO_WORD, torch.full((len(trees), 1, 5), NO_WORD))
    is_word = (torch.arange(5) > 0).expand(len(trees), 5)
    for context, target in zip(contexts.split(1, 1), targets.split(1, 1), strict=True):
        assert stacks.get_decoder_context().equal(context)
        assert stacks.compute_legal_mask(is_word, single_root).gather(2, target[:, :, None]).all()
        stacks = stacks.apply_moves(target)
    assert stacks.heads[:, 0, 1:].tolist() == np.array(trees).tolist()


def enumerate_derivations(length, single_root, stack=(0,), heads=(), sibling=NO_WORD, steps=()):
    """Yield the steps and heads of every legal derivation, using an explicit stack."""
    heads = dict(heads)
    if len(steps) == 2 * length - 1:
        yield steps, [heads[word] for word in range(1, length + 1)]
        return
    top = stack[-1]
    context = top, heads.get(top, NO_WORD), sibling
    for word in set(range(1, length + 1)) - set(heads):
        next_state = (*stack, word), {**heads, word: top}, NO_WORD
        yield from enumerate_derivations(
            length, single_root, *next_state, (*steps, (*context, word))
        )
    if len(stack) > 1 + single_root:
        yield from enumerate_derivations(
            length, single_root, stack[:-1], heads, top, (*steps, (*context, top))
        )


@pytest.mark.parametrize("single_root", [True, False])
@use_single_thread()
@torch.inference_mode()
def test_wide_beam_matches_brute_force(top_down, single_root):
    model, system = top_down.parsing_stage.model, TopDownPointer()
    random = np.random.default_rng(0)
    words = [(w["form"], w["upos"]) for sentence in pp.read(sample.TEST) for w in sentence]
    lengths = [1, 2, 3, 3, 4, 4, 4, 4, 4, 4]
    random_sentences = [[words[i] for i in random.integers(len(words), size=n)] for n in lengths]
    treebank = to_treebank(
        [to_token_list(s, "upos") for s in random_sentences], top_down.parsing_stage.reads
    )
    inputs = model.prepare_inputs(treebank, CPU)
    batch = inputs.make_batch(np.arange(len(lengths)), CPU)
    hypothesis = next(
        system.search_hypotheses(
            model.network,
            model.network.encode_batch(batch),
            batch,
            DecodingConstraints(336, single_root, None),
        )
    )
    for sentence, heads in enumerate(hypothesis.heads.split(lengths)):
        steps, trees = zip(*enumerate_derivations(len(heads), single_root), strict=True)
        steps = torch.tensor(steps)
        encoded_batch = model.network.encode_batch(
            inputs.make_batch(np.full(len(trees), sentence), CPU)
        )
        scores = system.score_positions(
            model.network,
            encoded_batch,
            model.network.decode_sequence(encoded_batch, steps[..., :3]),
        )
        assert heads.tolist() == trees[scores.gather(2, steps[..., 3:]).sum((1, 2)).argmax()]


def test_keep_arcs_is_rejected(top_down):
    with pytest.raises(UserError, match="top-down does not support keep_arcs"):
        top_down.parse(next(pp.read(sample.TEST)), keep_arcs=True)
