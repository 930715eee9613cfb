"""The training loop: one epoch of gradient descent, and the state that persists across epochs."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.progress import ProgressCallback
from pluggable_parser.errors import UserError
from pluggable_parser.stages.neural.batches import Batch, NetworkInputs
from pluggable_parser.stages.neural.devices import MapFunction, use_mixed_precision
from pluggable_parser.stages.neural.hyperparameters import NetworkSettings
from pluggable_parser.stages.neural.model import POINTER_SYSTEMS, PointerModel
from pluggable_parser.stages.neural.network import NO_WORD, Dropout, gather_positions
from pluggable_parser.stages.neural.pretrained.adapters import get_adapter_weights
from pluggable_parser.stages.neural.systems.pointing import NO_TARGET, OracleSteps
from pluggable_parser.treebank.batching import plan_batches

_WARM_UP_FRACTION = 0.1  # the part of a one-cycle schedule in which the learning rate rises
_FROZEN_FRACTION = 1 / 3  # the fraction of epochs before encoder fine-tuning starts
_MORPHOLOGY_WEIGHT = 0.5  # the loss weight of each tag or lemma component
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


class TrainingTargets(NamedTuple):
    """The gold outputs that the loss is computed against."""

    oracle_steps: list[OracleSteps]  # for each sentence
    morphology: Array  # [word, component]: gold values of the tag and lemma components


class TrainingLoop:
    """The optimiser, the dev scores and the best weights of a training in progress."""

    def __init__(
        self,
        model: PointerModel,
        inputs: NetworkInputs,
        targets: TrainingTargets,
        tuned_encoder: nn.Module | None,
    ) -> None:
        """Create the optimiser. `tuned_encoder` is the encoder with adapters, if fine-tuning."""
        self.model, self.network, self.settings = model, model.network, model.settings
        self.inputs, self.targets, self.tuned_encoder = inputs, targets, tuned_encoder
        self.epoch_count = self.settings.resolve_epoch_count(
            inputs.treebank.word_count, bool(model.encoder)
        )
        adapters = get_adapter_weights(tuned_encoder) if tuned_encoder else {}
        self.weights = {**self.network.state_dict(keep_vars=True), **adapters}
        self.parameters = [*self.network.parameters(), *adapters.values()]
        groups = self.network.parameters(), adapters.values()
        self.optimizer = torch.optim.AdamW(
            [{"params": list(group)} for group in groups],
            betas=(float(self.settings.beta1), float(self.settings.beta2)),
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.network.device.type == "cuda")
        self.dev_scores: list[float] = []
        self.best_weights: dict[str, Tensor] = {}

    @property
    def is_finetuning(self) -> bool:
        """Whether the encoder is being trained. Early epochs reuse its states, which is faster."""
        return bool(self.tuned_encoder) and len(self.dev_scores) >= int(
            self.epoch_count * _FROZEN_FRACTION
        )

    def run_epoch(
        self, seed: int, map_function: MapFunction, report_progress: ProgressCallback
    ) -> float:
        """Train on every sentence once, shuffled by `seed`; return the mean loss per word.

        Each batch is split into shards, whose gradients are computed in parallel and summed.
        """
        settings, treebank = self.settings, self.inputs.treebank
        rng = np.random.default_rng([seed, len(self.dev_scores)])
        shard_count = 1 if self.network.device.type == "cuda" else settings.shards
        sizes = (
            max(1, size // shard_count) for size in (settings.batch_words, settings.batch_sentences)
        )
        shards = plan_batches(treebank.lengths, next(sizes), next(sizes), rng)
        seeds = rng.integers(2**63, size=len(shards)).tolist()
        total_loss = 0.0
        for start_index in range(0, len(shards), shard_count):
            batch = list(
                zip(
                    shards[start_index : start_index + shard_count],
                    seeds[start_index:],
                    strict=False,
                )
            )
            word_count = sum(
                int(treebank.lengths[sentence_indices].sum()) for sentence_indices, _ in batch
            )
            losses, gradients = zip(
                *map_function(partial(self._compute_gradients, word_count), batch), strict=True
            )
            for weights, shard_gradients in zip(
                self.parameters, zip(*gradients, strict=True), strict=True
            ):
                weights.grad = sum(shard_gradients[1:], shard_gradients[0]).contiguous()
            progress = (
                len(self.dev_scores) + (start_index + len(batch) / 2) / len(shards)
            ) / self.epoch_count
            self._update_weights(compute_learning_rate(settings, progress, self.dev_scores))
            total_loss += float(sum(losses))
            report_progress(word_count)
        if not all(weights.isfinite().all() for weights in self.parameters):
            raise UserError(
                "training has diverged to non-finite weights; "
                f"set a lower learning_rate than {settings.learning_rate}"
            )
        return total_loss / treebank.word_count

    def record_dev_score(self, las: float, dev_word_count: int) -> None:
        """Record this epoch's `las`, and copy the weights if it is now the best epoch."""
        self.dev_scores.append(las)
        if select_best_epoch(self.dev_scores, dev_word_count) == len(self.dev_scores):
            self.best_weights = {
                name: tensor.detach().to("cpu", copy=True) for name, tensor in self.weights.items()
            }

    def _compute_gradients(
        self, word_count: int, shard: tuple[Array, int]
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Return the loss and gradients of `shard`: sentence indices and a dropout seed.

        The gradients are divided by `word_count`, the size of the whole batch.
        """
        sentence_indices, seed = shard
        generator = torch.Generator(self.network.device).manual_seed(seed)
        dropout = Dropout(self.settings.dropout, self.settings.word_dropout, generator)
        with torch.enable_grad(), use_mixed_precision(self.network.device):
            loss = self._compute_loss(sentence_indices, dropout)
        scaled_loss = self.scaler.scale(loss / word_count)
        return loss.detach(), torch.autograd.grad(
            scaled_loss, self.parameters, materialize_grads=True
        )

    def _compute_loss(self, sentence_indices: Array, dropout: Dropout) -> Tensor:
        """Return the summed pointer, label and morphology cross-entropy of `sentence_indices`."""
        network = self.network
        contexts, *gold_sequences = zip(
            *(self.targets.oracle_steps[index] for index in sentence_indices), strict=True
        )
        context = _pad_rows(contexts, NO_WORD).to(network.device)
        targets, labels = (_pad_rows(rows, NO_TARGET).to(network.device) for rows in gold_sequences)
        encoded_batch = network.encode_batch(batch := self._make_batch(sentence_indices), dropout)
        queries = network.decode_sequence(encoded_batch, context, dropout)
        # [sentence * step, position]
        log_probabilities = (
            POINTER_SYSTEMS[self.model.system]
            .score_positions(network, encoded_batch, queries)
            .flatten(0, 1)
        )
        keys = gather_positions(encoded_batch.label_keys, targets)
        creates_arc = labels != NO_TARGET  # [sentence, step]
        label_scores = network.score_labels(queries.label[creates_arc], keys[creates_arc])
        loss = functional.nll_loss(
            log_probabilities, targets.flatten(), ignore_index=NO_TARGET, reduction="sum"
        ) + _sum_cross_entropy(label_scores, labels[creates_arc])
        if component_sizes := self.model.component_sizes:
            scores = network.parts(
                network.compute_morphology_states(encoded_batch, batch, dropout)
            ).float()
            gold_components = torch.from_numpy(
                self.targets.morphology[self.inputs.treebank.get_word_indices(sentence_indices)]
            )
            losses = map(
                _sum_cross_entropy,
                scores.split(component_sizes, 1),
                gold_components.to(network.device).T,
                strict=True,
            )
            loss = loss + _MORPHOLOGY_WEIGHT * sum(losses)
        return loss

    def _make_batch(self, sentence_indices: Array) -> Batch:
        """Return a batch of `sentence_indices`. Fine-tuning recomputes the encoder states."""
        batch, encoder = (
            self.inputs.make_batch(sentence_indices, self.network.device),
            self.model.encoder,
        )
        if not (encoder and self.is_finetuning):
            return batch
        text = self.inputs.treebank.select_sentences(sentence_indices)
        states = encoder.embed_with_gradient(text, self.network.device, self.tuned_encoder)
        vectors = batch.pretrained[:, : -encoder.dimension]
        return batch._replace(pretrained=torch.cat([vectors, states], dim=1))

    def _update_weights(self, learning_rate: float) -> None:
        """Clip the gradients and take one optimiser step with `learning_rate`."""
        network_group, adapter_group = self.optimizer.param_groups
        network_group["lr"] = learning_rate
        adapter_group["lr"] = (
            learning_rate
            * self.settings.adapter_rate
            / self.settings.learning_rate
            * self.is_finetuning
        )
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def get_state(self) -> dict[str, Array]:
        """Return the current and best weights, Adam's state and the dev scores, as arrays."""
        tensors = {f"best {name}": weights for name, weights in self.best_weights.items()}
        tensors |= {f"now {name}": weights for name, weights in self.weights.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{name} {index}": moments[name] for name in _ADAM_STATE}
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        return arrays | {"dev_scores": np.array(self.dev_scores)}

    def load_state(self, state: dict[str, Array]) -> None:
        """Resume from a `state` that `get_state` returned."""
        self.dev_scores = state["dev_scores"].tolist()
        self.best_weights = {name: torch.tensor(state[f"best {name}"]) for name in self.weights}
        for name, weights in self.weights.items():
            weights.detach().copy_(torch.tensor(state[f"now {name}"]))
        moments = {
            index: {name: torch.tensor(state[f"{name} {index}"]) for name in _ADAM_STATE}
            for index in range(len(self.parameters))
        }
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})


def select_best_epoch(dev_scores: list[float], dev_word_count: int) -> int:
    """Return the last epoch (1-based) within one standard error of the maximum of `dev_scores`.

    On a small dev set, an early epoch can have the maximum by chance.
    """
    best_score = max(dev_scores)
    standard_error = (best_score * (100 - best_score) / dev_word_count) ** 0.5
    return max(
        epoch for epoch, las in enumerate(dev_scores, 1) if las >= best_score - standard_error
    )


def compute_learning_rate(
    settings: NetworkSettings, progress: float, dev_scores: list[float]
) -> float:
    """Return the learning rate after the fraction `progress` of the training."""
    if settings.schedule == "one-cycle":
        return settings.learning_rate * min(
            progress / _WARM_UP_FRACTION, (1 - progress) / (1 - _WARM_UP_FRACTION)
        )
    rate, best_score, stalled_epoch_count = settings.learning_rate, -1.0, 0
    for las in dev_scores:
        best_score, stalled_epoch_count = (
            (las, 0) if las > best_score else (best_score, stalled_epoch_count + 1)
        )
        if stalled_epoch_count == settings.patience:
            rate, stalled_epoch_count = rate * settings.decay, 0
    return rate


def _sum_cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(scores, targets, ignore_index=NO_TARGET, reduction="sum")


def _pad_rows(rows: tuple[Array, ...], padding_value: int) -> Tensor:
    """Stack `rows` into a `[row, longest length, ...]` tensor, padded with `padding_value`."""
    table = np.full((len(rows), max(map(len, rows)), *rows[0].shape[1:]), padding_value, np.int64)
    for padded_row, row in zip(table, rows, strict=True):
        padded_row[: len(row)] = row
    return torch.from_numpy(table)
