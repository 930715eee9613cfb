"""Train a `PointerModel`: prepare the data, run the epochs and restore the best weights."""

import copy
import logging
import time
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from pluggable_parser.core.arrays import Bools
from pluggable_parser.evaluation.scores import score_arcs
from pluggable_parser.features.vectors import WordVectors
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.stages.neural.batches import NetworkInputs
from pluggable_parser.stages.neural.devices import (
    CPU,
    MapFunction,
    choose_device,
    open_thread_pool,
    translate_oom_error,
)
from pluggable_parser.stages.neural.hyperparameters import NetworkSettings
from pluggable_parser.stages.neural.lexicon import InputVocabulary
from pluggable_parser.stages.neural.model import POINTER_SYSTEMS, PointerModel
from pluggable_parser.stages.neural.network import Network, fit_standardisation
from pluggable_parser.stages.neural.pretrained import adapters
from pluggable_parser.stages.neural.pretrained.encoder import Encoder
from pluggable_parser.stages.neural.systems.pointing import NO_TARGET
from pluggable_parser.stages.neural.tagging import MorphologyPredictor
from pluggable_parser.stages.neural.training.checkpoint import Checkpoint, compute_fingerprint
from pluggable_parser.stages.neural.training.optimisation import (
    TrainingLoop,
    TrainingTargets,
    select_best_epoch,
)
from pluggable_parser.stages.options import ParseOptions, TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.transitions.pseudo_projective import make_unmarked_labels
from pluggable_parser.treebank.corpus import NO_HEAD, Treebank
from pluggable_parser.treebank.partial_annotation import MissingArcs, find_missing_arcs
from pluggable_parser.treebank.splitting import IndexSplit, sample_indices

# Without a dev set, 1 / _HELD_OUT_DIVISOR of the sentences are held out, up to _MAX_HELD_OUT.
_HELD_OUT_DIVISOR, _MAX_HELD_OUT = 20, 500

logger = logging.getLogger(__name__)


class PretrainedComponents(NamedTuple):
    """The already trained components that a training uses. `initial_model` is from `--from`."""

    vectors: WordVectors | None
    encoder: Encoder | None
    morphology: MorphologyPredictor | None
    initial_model: PointerModel | None


def fit_pointer_model(
    job: TrainingJob,
    config: TrainingConfig,
    settings: NetworkSettings,
    components: PretrainedComponents,
    input_treebank: Treebank,
) -> PointerModel:
    """Train a model, resuming from `job.checkpoint` if it exists.

    `input_treebank` is `job.treebank` as the network reads it: in a pipeline, with suggested tags.
    """
    device, system, seed = choose_device(config.device), str(config.system), config.seed
    vectors, encoder, morphology, initial_model = components
    if job.dev is None:
        is_gold = _find_gold_arcs(job)
        train_indices, held_out = _split_dev_sentences(
            input_treebank.count_by_sentence(is_gold) > 0, seed
        )
        # Only gold arcs are scored.
        gold = replace(input_treebank, heads=np.where(is_gold, input_treebank.heads, NO_HEAD))
        train, dev = input_treebank.select_sentences(train_indices), gold.select_sentences(held_out)
    else:
        train_indices, train, dev = np.arange(len(input_treebank)), input_treebank, job.dev
        dev = (
            morphology.suggest_tags(dev.with_blank_columns(morphology.fills)) if morphology else dev
        )
    labels, label_codes = LabelSet.from_treebank(
        train, train.heads, make_unmarked_labels(train.columns["deprel"].codes)
    )
    lexicon = InputVocabulary.from_treebank(train, job.columns)
    lexicon = lexicon.merge_entries(initial_model.lexicon) if initial_model else lexicon
    logger.info("System %s, columns %s, on the %s.", system, ", ".join(lexicon.columns), device)
    heads = train.heads
    if job.imputed:  # exclude imputed arcs from the loss, where the system allows it
        imputed_arcs = MissingArcs._make(
            mask[input_treebank.get_word_indices(train_indices)] for mask in job.imputed
        )
        label_codes = np.where(imputed_arcs.head_or_label, NO_TARGET, label_codes)
        if not POINTER_SYSTEMS[system].needs_whole_trees:
            heads = np.where(imputed_arcs.heads, NO_TARGET, heads)
    trees = (np.split(column, train.starts[1:-1]) for column in (heads, label_codes))
    morphology_targets = (
        morphology.encode_targets(job.treebank.select_sentences(train_indices))
        if morphology
        else np.empty(0)
    )
    targets = TrainingTargets(
        list(map(POINTER_SYSTEMS[system].compute_oracle_steps, *trees, strict=True)),
        morphology_targets,
    )

    trainable_encoder = (
        _make_trainable_encoder(encoder, settings, seed, device)
        if encoder and settings.finetune
        else None
    )
    model = PointerModel(system, settings, lexicon, labels, vectors, encoder, morphology)
    checkpoint, state = None, None
    if job.checkpoint is not None:
        checkpoint = Checkpoint(
            job.checkpoint, _fingerprint_training(seed, model, train, dev, targets, initial_model)
        )
        state = checkpoint.load()  # a mismatch is reported before the encoder reads the data
    oom_hint = "set a lower batch_words"
    with (
        open_thread_pool(1 if device.type == "cuda" else job.jobs) as map_function,
        translate_oom_error(oom_hint),
    ):
        with job.progress.track_task(
            "Reading words", train.word_count + dev.word_count
        ) as report_progress:
            inputs, dev_inputs = (
                model.prepare_inputs(
                    treebank, device, map_function, report_progress, trainable_encoder
                )
                for treebank in (train, dev)
            )
        _initialize_network(model.network, inputs, seed)
        if initial_model:
            _copy_weights(initial_model, model)
        model.network.to(device)
        loop = TrainingLoop(model, inputs, targets, trainable_encoder)
        if state:
            loop.load_state(state)
            logger.info("Resuming after epoch %s, from %s.", len(loop.dev_scores), job.checkpoint)
        del state
        _run_epochs(job, seed, loop, dev_inputs, map_function, checkpoint)

    best_weights = dict(loop.best_weights)
    model.network.cpu().load_state_dict(
        {name: best_weights.pop(name) for name in model.network.state_dict()}
    )
    model.network.zero_grad()
    model.dev_scores = loop.dev_scores
    if encoder and trainable_encoder:
        model.encoder = encoder.with_config(
            adapters={key: tensor.numpy() for key, tensor in best_weights.items()}
        )
    return model


def _make_trainable_encoder(
    encoder: Encoder, settings: NetworkSettings, seed: int, device: torch.device
) -> Any:
    """Return the encoder's network on `device`, with its existing adapters or new ones."""
    if encoder.config.adapters:
        trainable_encoder = adapters.load_adapters(encoder.base_model, encoder.config.adapters)
    else:
        trainable_encoder = adapters.with_adapters(encoder.base_model, settings.adapter_rank, seed)
    return trainable_encoder if device == CPU else copy.deepcopy(trainable_encoder).to(device)


def _find_gold_arcs(job: TrainingJob) -> Bools:
    """Return a mask of the non-helper words of `job` with gold arcs; all words if none has one."""
    is_gold = job.treebank.sentence_indices < job.gold_sentence_count
    if job.imputed:
        is_gold &= ~job.imputed.head_or_label
    return is_gold if is_gold.any() else ~is_gold


def _split_dev_sentences(has_gold_arcs: Bools, seed: int) -> IndexSplit:
    """Split off a sample of the sentences in `has_gold_arcs`, for selecting the best epoch."""
    indices, candidates = np.arange(len(has_gold_arcs)), np.flatnonzero(has_gold_arcs)
    held_out_count = min(len(candidates) // _HELD_OUT_DIVISOR, _MAX_HELD_OUT)
    if not held_out_count:
        logger.info("Too few sentences to hold any out: dev LAS is on the training set.")
        return IndexSplit(indices, candidates)
    logger.info(
        "No dev set: %s of the sentences held out to choose the best epoch.", held_out_count
    )
    return IndexSplit.from_held_out(len(indices), sample_indices(candidates, held_out_count, seed))


def _initialize_network(network: Network, inputs: NetworkInputs, seed: int) -> None:
    """Allocate and initialise the weights, and fit the standardisation of pretrained inputs."""
    network.to_empty(device="cpu")
    network.initialise_weights(torch.Generator().manual_seed(seed))
    if inputs.pretrained.size:
        fit_standardisation(inputs.pretrained, network.embedder.mean, network.embedder.scale)


def _run_epochs(
    job: TrainingJob,
    seed: int,
    loop: TrainingLoop,
    dev: NetworkInputs,
    map_function: MapFunction,
    checkpoint: Checkpoint | None,
) -> None:
    """Run the remaining epochs. After each, score `dev` greedily and save the checkpoint."""
    model = loop.model
    dev_word_count = int((~find_missing_arcs(dev.treebank).head_or_label).sum())
    for epoch in range(len(loop.dev_scores) + 1, loop.epoch_count + 1):
        start_time, epoch_name = time.perf_counter(), f"Epoch {epoch} of {loop.epoch_count}"
        with job.progress.track_task(
            epoch_name, loop.inputs.treebank.word_count
        ) as report_progress:
            loss = loop.run_epoch(seed, map_function, report_progress)
            if loop.is_finetuning:
                dev = model.prepare_inputs(
                    dev.treebank,
                    model.network.device,
                    map_function,
                    tuned_encoder=loop.tuned_encoder,
                )
            [hypothesis], _ = model.parse_inputs(
                model.network, dev, ParseOptions(beam=1), None, map_function
            )
        loop.record_dev_score(las := score_arcs(dev.treebank, hypothesis.arcs).las, dev_word_count)
        if checkpoint:
            checkpoint.save(loop.get_state())
        seconds = time.perf_counter() - start_time
        logger.info("%s: loss %.3f, dev LAS %.2f, %.1f s.", epoch_name, loss, las, seconds)
    logger.info("Keeping epoch %s.", select_best_epoch(loop.dev_scores, dev_word_count))


def _fingerprint_training(
    seed: int,
    model: PointerModel,
    train: Treebank,
    dev: Treebank,
    targets: TrainingTargets,
    initial_model: PointerModel | None,
) -> str:
    """Hash `seed` and the training inputs, except floats that depend on the torch version."""
    columns = [*model.lexicon.columns, "deprel"]
    return compute_fingerprint(
        model.system,
        seed,
        asdict(model.settings) | {"beam": None},  # the beam does not affect training
        [
            (treebank.starts, treebank.heads, [treebank.columns[name] for name in columns])
            for treebank in (train, dev)
        ],
        targets,
        model.lexicon.stored(),
        model.vectors and model.vectors.stored(),
        model.encoder and _fingerprint_encoder(model.encoder),
        initial_model
        and [weights.numpy() for weights in initial_model.network.state_dict().values()],
    )


def _fingerprint_encoder(encoder: Encoder) -> str:
    """Hash the pretrained weights of `encoder`, since a directory has no commit hash."""
    digests = sorted(
        compute_fingerprint(weights.numpy())
        for name, weights in encoder.base_model.named_parameters()
        if not name.startswith("pooler.")  # unused, and random if the file lacks it
    )
    return compute_fingerprint(digests, encoder.config.adapters)


@torch.no_grad()
def _copy_weights(source: PointerModel, target: PointerModel) -> None:
    """Copy the weights of `source` to `target`, matching table rows by name.

    Rows and layers that only `target` has retain their initial values.
    """
    source_weights, source_rows, target_rows = (
        source.network.state_dict(),
        _get_row_names(source),
        _get_row_names(target),
    )
    for name, weights in target.network.state_dict().items():
        table = name.removesuffix(".weight").removesuffix(".bias")
        if name in source_weights and table not in target_rows:
            weights.copy_(source_weights[name])
        elif name in source_weights:
            source_index_of = {row: index for index, row in enumerate(source_rows[table])}
            target_indices = [
                index for index, row in enumerate(target_rows[table]) if row in source_index_of
            ]
            source_indices = [
                source_index_of[target_rows[table][index]] for index in target_indices
            ]
            rows = source_weights[name].view(len(source_rows[table]), -1)[source_indices]
            weights.view(len(target_rows[table]), -1)[target_indices] = rows


def _get_row_names(model: PointerModel) -> dict[str, list[str]]:
    """Return the row names of each table of `model` indexed by entry, label or component."""
    labels = [model.labels.names[code] for code in model.labels.marks.label]
    components = model.morphology.component_values if model.morphology else {}
    return {
        **{f"embedder.{table}": ["", *names] for table, names in model.lexicon.entries.items()},
        "label_form": labels,
        "label_prior": labels,
        "parts": [
            f"{component}={value}" for component, values in components.items() for value in values
        ],
    }
