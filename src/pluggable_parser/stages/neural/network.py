"""The network of Fernández-González and Gómez-Rodríguez (2019), shared by both systems.

A BiLSTM encoder computes a state for each word. At each step, an LSTM decoder reads the encoder
states of three words that the system selects (the context). Attention between the decoder state and
all encoder states then selects, or "points at", one position.

Shape comments name the axes. `word` runs over all words of a batch, without padding. `position`
runs over one padded sentence, where 0 is the root. `step` runs over the decoder steps.

The attribute names of the modules are keys in model files, so they cannot be renamed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pluggable_parser.core.arrays import Array, SerializedState, validate_array
from pluggable_parser.stages.neural.batches import Batch
from pluggable_parser.stages.neural.hyperparameters import NetworkSettings
from pluggable_parser.stages.neural.lexicon import UNKNOWN, InputVocabulary

NO_WORD = -1  # a position whose state is zero

_FILTER_WIDTH = 3
_MAX_DISTANCE = 15
_STATISTICS_SAMPLE_SIZE = 20_000

DecoderState = tuple[Tensor, Tensor]  # the LSTM's hidden state and cell state


class Dropout(NamedTuple):
    """Dropout with a private random generator, so that results do not depend on other threads."""

    rate: float = 0.0
    word_rate: float = 0.0
    generator: torch.Generator | None = None

    def __call__(self, values: Tensor) -> Tensor:
        if not self.rate:
            return values
        return values * self._sample_keep_mask(values.shape, self.rate, values).div_(1 - self.rate)

    def drop_words(self, values: Tensor) -> Tensor:
        """Zero random rows of the `[word, dimension]` `values`, as if those words were unknown."""
        if not self.word_rate:
            return values
        return values * self._sample_keep_mask((len(values), 1), self.word_rate, values)

    def _sample_keep_mask(self, shape: tuple[int, ...], rate: float, reference: Tensor) -> Tensor:
        """Return a 0/1 mask that is 0 with probability `rate`, typed like `reference`."""
        samples = torch.rand(shape, generator=self.generator, device=reference.device)
        return samples.ge_(rate).to(reference.dtype)


NO_DROPOUT = Dropout()


class EncoderOutput(NamedTuple):
    """The encoder's representation of a batch."""

    states: Tensor  # [sentence, position + 1, 2 * lstm_size]; the last position is NO_WORD
    arc_keys: Tensor  # [sentence, position, arc_size]
    label_keys: Tensor  # [sentence, position, label_size]
    is_padding: Tensor  # [sentence, position]
    embedded: Tensor  # [word, embedding size]: the encoder's input


class Queries(NamedTuple):
    """The decoder's attention queries, which are scored against the encoder's keys."""

    focus: Tensor  # [sentence, step]: the position of the word that the step processes
    arc: Tensor  # [sentence, step, arc_size]
    label: Tensor  # [sentence, step, label_size]


class Embedder(nn.Module):
    """Concatenates word and tag embeddings, a character CNN and projected pretrained vectors."""

    def __init__(
        self, settings: NetworkSettings, lexicon: InputVocabulary, pretrained_size: int
    ) -> None:
        super().__init__()
        self.words = _allocate_parameter(lexicon.get_table_size("words"), settings.word_size)
        self.tags = _allocate_parameter(lexicon.get_table_size("tags"), settings.tag_size)
        self.size = settings.word_size + settings.tag_size
        self.filters = self.projection = None
        if settings.char_filters:
            self.chars = _allocate_parameter(lexicon.get_table_size("chars"), settings.char_size)
            self.filters = nn.Linear(_FILTER_WIDTH * settings.char_size, settings.char_filters)
            self.size += settings.char_filters
        if pretrained_size:
            self.mean = nn.Buffer(torch.zeros(pretrained_size))
            self.scale = nn.Buffer(torch.ones(pretrained_size))
            self.projection = nn.Linear(pretrained_size, settings.pretrained_size)
            self.size += settings.pretrained_size

    def forward(self, batch: Batch, dropout: Dropout) -> Tensor:
        """Return the `[word, self.size]` input vectors of `batch`."""
        embeddings = [
            dropout.drop_words(_sum_embeddings(batch.words, self.words)),
            _sum_embeddings(batch.tags, self.tags),
        ]
        if self.filters is not None:
            chars = functional.embedding(batch.spellings, self.chars, UNKNOWN)
            # [distinct form, character trigram, 3 * char_size]
            windows = torch.cat([chars[:, :-2], chars[:, 1:-1], chars[:, 2:]], dim=2)
            form_features = self.filters(windows).max(dim=1).values.tanh()  # [form, filter]
            embeddings.append(dropout.drop_words(form_features.index_select(0, batch.forms)))
        if self.projection is not None:
            embeddings.append(self.projection(dropout((batch.pretrained - self.mean) * self.scale)))
        return torch.cat(embeddings, dim=1)


class BiLSTM(nn.Module):
    """A bidirectional LSTM made of two forward LSTMs, one of which reads reversed sentences.

    Padding then always comes last, where it affects no word. Packed sequences would achieve the
    same, but cannot use torch's fast CPU implementation.
    """

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(input_size, size, batch_first=True)
        self.leftward = nn.LSTM(input_size, size, batch_first=True)

    def forward(self, values: Tensor, reversed_positions: Tensor) -> Tensor:
        """Map `[sentence, position, input_size]` to `[sentence, position, 2 * size]`.

        `reversed_positions` is the permutation that reverses each sentence but not its padding.
        """
        leftward = gather_positions(
            self.leftward(gather_positions(values, reversed_positions))[0], reversed_positions
        )
        return torch.cat([self.rightward(values)[0], leftward], dim=2)


class Network(nn.Module):
    """The encoder, the decoder and the scorers of positions, labels and morphology."""

    def __init__(
        self,
        settings: NetworkSettings,
        lexicon: InputVocabulary,
        label_count: int,
        pretrained_size: int,
        component_count: int,
    ) -> None:
        """Allocate the layers. `component_count` is the number of tag and lemma outputs, or 0."""
        super().__init__()
        self.shortcuts = settings.shortcuts
        self.attention_sizes = [settings.arc_size, settings.label_size]
        state_size = 2 * settings.lstm_size
        self.embedder = Embedder(settings, lexicon, pretrained_size)
        self.root = _allocate_parameter(self.embedder.size)
        self.layers = nn.ModuleList(
            BiLSTM(state_size if depth else self.embedder.size, settings.lstm_size)
            for depth in range(settings.layers)
        )
        self.to_decoder = nn.Linear(state_size, settings.decoder_input)
        self.decoder = nn.LSTM(settings.decoder_input, settings.decoder_size, batch_first=True)
        query_size = settings.decoder_size + state_size * self.shortcuts
        self.to_queries = nn.Linear(query_size, sum(self.attention_sizes))
        self.to_keys = nn.Linear(state_size, sum(self.attention_sizes))
        # A biaffine score is (W query + b) . key. Label scores add a linear term of the query.
        self.arc_form = nn.Linear(settings.arc_size, settings.arc_size)
        self.label_form = nn.Linear(settings.label_size, label_count * settings.label_size)
        self.label_prior = nn.Linear(settings.label_size, label_count)
        if self.shortcuts:
            self.distances = nn.Linear(settings.arc_size, 2 * _MAX_DISTANCE + 2)
        if component_count:
            self.to_morphology = nn.Linear(
                state_size + self.embedder.size, settings.morphology_size
            )
            self.parts = nn.Linear(settings.morphology_size, component_count)

    @property
    def device(self) -> torch.device:
        return self.root.device

    @torch.no_grad()
    def initialise_weights(self, generator: torch.Generator) -> None:
        """Sample the initial weights from `generator`. Loading stored weights replaces this."""
        deviations = {"words": 0.1, "tags": 0.3, "chars": 0.5, "root": 0.3}
        for path, weights in self.named_parameters():
            name = path.rpartition(".")[2]
            if name in deviations:
                weights.normal_(0, deviations[name], generator=generator)
                if weights.ndim == 2:
                    weights[UNKNOWN] = 0
            elif name.startswith("bias") or path.startswith(("label_form", "distances", "parts")):
                weights.zero_()
            elif name.startswith("weight_hh"):
                nn.init.orthogonal_(weights, generator=generator)
            elif name.startswith("weight_ih"):
                nn.init.kaiming_uniform_(weights, nonlinearity="linear", generator=generator)
            else:
                nn.init.xavier_uniform_(weights, generator=generator)

    def encode_batch(self, batch: Batch, dropout: Dropout = NO_DROPOUT) -> EncoderOutput:
        """Embed the words of `batch` and run the BiLSTM layers over them."""
        positions = torch.arange(batch.is_word.shape[1], device=self.device)
        is_padding = positions > batch.lengths[:, None]
        reversed_positions = torch.where(is_padding, positions, batch.lengths[:, None] - positions)
        embeddings = self.embedder(batch, dropout)
        vectors = torch.cat([self.root[None], embeddings])
        # [sentence * position]: indices into `vectors`; the root and padding use row 0.
        row_indices = batch.is_word.flatten().cumsum(0) * batch.is_word.flatten()
        states = vectors.index_select(0, row_indices).view(*batch.is_word.shape, -1)
        for depth, layer in enumerate(self.layers):
            output = layer(dropout(states), reversed_positions)
            states = states + output if depth and self.shortcuts else output
        states = dropout(states)
        arc_keys, label_keys = dropout(_apply_activation(self.to_keys(states))).split_with_sizes(
            self.attention_sizes, 2
        )
        states = functional.pad(states, (0, 0, 0, 1))  # append the zero state of NO_WORD
        return EncoderOutput(states, arc_keys, label_keys, is_padding, embeddings)

    def compute_morphology_states(
        self, encoded: EncoderOutput, batch: Batch, dropout: Dropout = NO_DROPOUT
    ) -> Tensor:
        """Return `[word, morphology_size]` states of `encoded`, which `self.parts` scores."""
        inputs = torch.cat(
            [encoded.states[:, :-1][batch.is_word], dropout(encoded.embedded)], dim=1
        )
        return dropout(_apply_activation(self.to_morphology(inputs)))

    def decode_sequence(
        self, encoded: EncoderOutput, context: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Queries:
        """Run the decoder through all steps at once. `context` is [sentence, step, 3] positions."""
        return self._compute_queries(
            encoded, context, lambda inputs: self.decoder(inputs)[0], dropout
        )

    def decode_step(
        self, encoded: EncoderOutput, context: Tensor, memory: DecoderState
    ) -> tuple[Queries, DecoderState]:
        """Advance all hypotheses by one step. `context` is `[sentence, hypothesis, 3]`.

        Each tensor of `memory` has shape `[sentence * hypothesis, decoder_size]`.
        """

        def run_cell(inputs: Tensor) -> Tensor:
            nonlocal memory
            # For a single step, the cell is much faster than the LSTM module.
            memory = torch.lstm_cell(inputs.flatten(0, 1), memory, *self.decoder.parameters())
            return memory[0].view(*inputs.shape[:2], -1)

        return self._compute_queries(encoded, context, run_cell, NO_DROPOUT), memory

    def _compute_queries(
        self,
        encoded_batch: EncoderOutput,
        context: Tensor,
        decoder: Callable[[Tensor], Tensor],
        dropout: Dropout,
    ) -> Queries:
        """Run `decoder` on the sum of the encoder states at the three `context` positions."""
        focus, *other_states = (
            gather_positions(encoded_batch.states, positions) for positions in context.unbind(2)
        )
        states = dropout(decoder(_apply_activation(self.to_decoder(sum(other_states, focus)))))
        if self.shortcuts:
            states = torch.cat([states, focus], dim=2)
        arc, label = dropout(_apply_activation(self.to_queries(states))).split_with_sizes(
            self.attention_sizes, 2
        )
        return Queries(context[:, :, 0], arc, label)

    def score_pointers(self, encoded: EncoderOutput, queries: Queries) -> Tensor:
        """Return `[sentence, step, position]` attention scores of `queries`; padding gets -inf."""
        projected_queries = self.arc_form(queries.arc) * self.attention_sizes[0] ** -0.5
        scores: Tensor = (projected_queries @ encoded.arc_keys.mT).float()
        if self.shortcuts:
            positions = torch.arange(scores.shape[2], device=self.device)
            offsets = (positions - queries.focus[:, :, None]).clamp_(-_MAX_DISTANCE, _MAX_DISTANCE)
            offsets[:, :, 0] = _MAX_DISTANCE + 1  # the root has a separate distance bucket
            scores = scores + self.distances(queries.arc).gather(2, offsets + _MAX_DISTANCE)
        return scores.masked_fill(encoded.is_padding[:, None], -torch.inf)

    def score_labels(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return `[arc, label]` scores from `[arc, label_size]` `queries` and `keys`.

        The query is that of the step that created the arc, and the key that of its target.
        """
        # [arc, label, label_size]
        projected_queries = self.label_form(queries).view(len(queries), -1, self.attention_sizes[1])
        bilinear_scores = (keys[:, None] @ projected_queries.mT)[:, 0] * self.attention_sizes[
            1
        ] ** -0.5
        scores: Tensor = (bilinear_scores + self.label_prior(queries)).float()
        return scores


def gather_positions(values: Tensor, positions: Tensor) -> Tensor:
    """Return `values[sentence, positions[sentence, step]]`, with a fast, deterministic gradient."""
    sentence_count, width = values.shape[:2]
    row_offsets = torch.arange(sentence_count, device=values.device)[:, None] * width
    row_indices = (row_offsets + positions % width).flatten()
    return (
        values.flatten(0, 1).index_select(0, row_indices).view(*positions.shape, *values.shape[2:])
    )


def fit_standardisation(vectors: Array, mean: Tensor, scale: Tensor) -> None:
    """Set `mean` and `scale` in place to standardise the `[word, dimension]` `vectors`.

    The magnitudes of a pretrained encoder's dimensions differ by a factor of a hundred.
    """
    sample = torch.from_numpy(vectors[:: 1 + len(vectors) // _STATISTICS_SAMPLE_SIZE]).float()
    sample_deviation, sample_mean = torch.std_mean(sample, dim=0, correction=0)
    mean.copy_(sample_mean)
    scale.copy_(torch.where(sample_deviation > 0, 1 / sample_deviation, 1))


def load_weights(module: nn.Module, stored: SerializedState) -> None:
    """Validate the arrays in `stored` against the shapes of `module`, and assign them."""
    weights = {
        name: torch.from_numpy(
            validate_array(name, stored[name], np.float32, tuple(placeholder.shape))
        )
        for name, placeholder in module.state_dict().items()
    }
    # Cloning gives torch's memory alignment, which can affect the summation order.
    module.load_state_dict({name: tensor.clone() for name, tensor in weights.items()}, assign=True)


def _allocate_parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


def _sum_embeddings(ids: Tensor, table: Tensor) -> Tensor:
    """Map `[word, slot]` `ids` to the `[word, dimension]` sums of their rows of `table`."""
    return functional.embedding(ids, table, UNKNOWN).sum(dim=1)


def _apply_activation(values: Tensor) -> Tensor:
    return functional.leaky_relu(values, 0.1)
