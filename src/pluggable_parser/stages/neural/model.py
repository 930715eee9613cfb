"""A pointer network with its vocabularies and input sources: inference and serialisation."""

import copy
import itertools
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pluggable_parser.core.arrays import Array, Ints, SerializedState, require
from pluggable_parser.core.progress import ProgressCallback, discard_progress
from pluggable_parser.features.vectors import WordVectors
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.stages.neural.batches import NetworkInputs
from pluggable_parser.stages.neural.devices import (
    MapFunction,
    choose_device,
    translate_oom_error,
    use_mixed_precision,
    use_single_thread,
)
from pluggable_parser.stages.neural.hyperparameters import NetworkSettings
from pluggable_parser.stages.neural.lexicon import InputVocabulary
from pluggable_parser.stages.neural.network import Network, load_weights
from pluggable_parser.stages.neural.pretrained.encoder import Encoder
from pluggable_parser.stages.neural.systems.left_to_right import LeftToRightPointer
from pluggable_parser.stages.neural.systems.pointing import DecodingConstraints, PointerSystem
from pluggable_parser.stages.neural.systems.top_down import TopDownPointer
from pluggable_parser.stages.neural.tagging import MorphologyPredictor
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import Prediction
from pluggable_parser.treebank.batching import plan_batches
from pluggable_parser.treebank.corpus import Arcs, Treebank

POINTER_SYSTEMS: dict[str, PointerSystem] = {
    "left-to-right": LeftToRightPointer(),
    "top-down": TopDownPointer(),
}

_BATCH_WORD_COUNTS = {"cpu": 1500, "cuda": 30_000}
_MAX_FULL_BATCH_BEAM = 16  # wider beams get smaller batches, to bound top-down's memory use
_PROBABILITY_EPSILON = 1e-6  # confidence features clip probabilities this far from 0 and 1


@dataclass
class PointerModel:
    """A `Network` and everything needed to build its input and decode its output.

    `system` is a key of `POINTER_SYSTEMS`. `vectors` and `encoder` are optional sources of
    pretrained embeddings. `morphology` is set if the network also predicts tags and lemmas.
    """

    system: str
    settings: NetworkSettings
    lexicon: InputVocabulary
    labels: LabelSet
    vectors: WordVectors | None
    encoder: Encoder | None
    morphology: MorphologyPredictor | None
    dev_scores: list[float] = field(default_factory=list)  # dev LAS after each epoch

    def __post_init__(self) -> None:
        pretrained_size = sum(source.dimension for source in (self.vectors, self.encoder) if source)
        with torch.device("meta"):  # shapes only; weights are initialised or loaded later
            self.network = Network(
                self.settings,
                self.lexicon,
                len(self.labels),
                pretrained_size,
                sum(self.component_sizes),
            )
        self._gpu_network: Network | None = None

    @property
    def component_sizes(self) -> list[int]:
        """The number of values of each tag or lemma component that the network scores."""
        return list(map(len, self.morphology.component_values.values())) if self.morphology else []

    def predict(
        self, treebank: Treebank, options: ParseOptions, fixed_arcs: Arcs | None
    ) -> list[Prediction]:
        """Parse `treebank`, retaining `fixed_arcs`, and return the hypotheses, best first.

        The list has one element, or one per beam entry if `options.n_best` is set.
        """
        device = choose_device(options.device)
        if device.type == "cuda" and self._gpu_network is None:
            self._gpu_network = copy.deepcopy(self.network).to(device)
        network = self._gpu_network if device.type == "cuda" and self._gpu_network else self.network
        tagged_treebank = self.morphology.suggest_tags(treebank) if self.morphology else treebank
        with use_single_thread(), translate_oom_error("close other programs that use the GPU"):
            predictions, states = self.parse_inputs(
                network, self.prepare_inputs(tagged_treebank, device), options, fixed_arcs
            )
            if not self.morphology:
                return predictions

            @torch.inference_mode()
            def score_components(word_indices: Array) -> Array:
                return _to_array(
                    self.network.parts(torch.from_numpy(states[word_indices])).nan_to_num()
                )

            columns = self.morphology.predict_columns(treebank, score_components)
            return [prediction._replace(columns=columns) for prediction in predictions]

    def prepare_inputs(
        self,
        treebank: Treebank,
        device: torch.device,
        map_function: MapFunction = map,
        report_progress: ProgressCallback = discard_progress,
        tuned_encoder: Any = None,
    ) -> NetworkInputs:
        """Compute the vocabulary ids and pretrained embeddings of the words of `treebank`.

        `tuned_encoder` is the copy of the encoder's network that is being fine-tuned, if any.
        """
        pretrained = [np.empty((treebank.word_count, 0), np.float16)]
        if self.vectors:
            pretrained.append(self.vectors.embed_words(treebank))
        if self.encoder:
            pretrained.append(
                self.encoder.embed_words(
                    treebank, device, map_function, report_progress, tuned_encoder
                )
            )
        return NetworkInputs(
            treebank, self.lexicon.encode_treebank(treebank), np.hstack(pretrained)
        )

    def parse_inputs(
        self,
        network: Network,
        inputs: NetworkInputs,
        options: ParseOptions,
        fixed_arcs: Arcs | None,
        map_function: MapFunction = map,
    ) -> tuple[list[Prediction], Array]:
        """Parse `inputs` in batches, and return the predictions and the morphology states.

        The states have shape `[word, morphology_size]`; tags and lemmas are scored from them.
        """
        treebank, device = inputs.treebank, network.device
        beam_width = options.beam or self.settings.beam
        rank_count = beam_width if options.n_best else 1
        heads, labels = np.zeros((2, rank_count, treebank.word_count), np.int32)
        log_probabilities = np.zeros((treebank.word_count, 2))  # of the best head and label
        total_scores = np.full((rank_count, len(treebank)), -np.inf)
        state_size = self.settings.morphology_size if self.morphology else 0
        morphology_states = np.empty((treebank.word_count, state_size), np.float32)
        # [0 for an arc from the root, else 1; label]
        is_label_forbidden = torch.from_numpy(~self.labels.allowed).to(device)

        def parse_batch(sentence_indices: Array) -> None:
            word_indices = treebank.get_word_indices(sentence_indices)
            constraints = DecodingConstraints(
                beam_width, self.labels.single_root, fixed_arcs and fixed_arcs.heads[word_indices]
            )
            with torch.inference_mode(), use_mixed_precision(device):
                encoded_batch = network.encode_batch(
                    batch := inputs.make_batch(sentence_indices, device)
                )
                if self.morphology:
                    morphology_states[word_indices] = _to_array(
                        network.compute_morphology_states(encoded_batch, batch)
                    )
                hypotheses = POINTER_SYSTEMS[self.system].search_hypotheses(
                    network, encoded_batch, batch, constraints
                )
                for rank, hypothesis in enumerate(itertools.islice(hypotheses, rank_count)):
                    scores = hypothesis.label_scores.nan_to_num()  # [word, label]
                    scores.masked_fill_(
                        is_label_forbidden[(hypothesis.heads > 0).long()], -torch.inf
                    )
                    heads[rank, word_indices] = _to_array(hypothesis.heads)
                    labels[rank, word_indices] = _to_array(scores.argmax(dim=1))
                    total_scores[rank, sentence_indices] = _to_array(hypothesis.total_scores)
                    if options.confidence:
                        head_and_label = (
                            hypothesis.log_probabilities,
                            scores.log_softmax(dim=1).amax(dim=1),
                        )
                        log_probabilities[word_indices] = _to_array(
                            torch.stack(head_and_label, dim=1)
                        )

        max_word_count = (
            _BATCH_WORD_COUNTS[device.type]
            * _MAX_FULL_BATCH_BEAM
            // max(beam_width, _MAX_FULL_BATCH_BEAM)
        )
        list(map_function(parse_batch, plan_batches(treebank.lengths, max_word_count)))
        confidence_features = (
            _compute_confidence_features(log_probabilities, treebank.starts)
            if options.confidence
            else None
        )
        return [
            Prediction(
                self.labels.decode_arcs(treebank.starts, *arcs), confidence_features, scores=scores
            )
            for *arcs, scores in zip(heads, labels, total_scores, strict=True)
        ], morphology_states

    def stored(self) -> SerializedState:
        return {
            "system": self.system,
            "settings": asdict(self.settings),
            "lexicon": self.lexicon.stored(),
            "labels": self.labels.stored(),
            "vectors": self.vectors.stored() if self.vectors else None,
            "encoder": self.encoder.stored() if self.encoder else None,
            "morphology": self.morphology.stored() if self.morphology else None,
            "dev_scores": self.dev_scores,
            "weights": {
                name: _to_array(tensor) for name, tensor in self.network.state_dict().items()
            },
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        require(
            stored["system"] in POINTER_SYSTEMS,
            f"system must be one of {list(POINTER_SYSTEMS)}, got {stored['system']!r}",
        )
        model = cls(
            stored["system"],
            NetworkSettings(**stored["settings"]),
            InputVocabulary.restore(stored["lexicon"]),
            LabelSet.restore(stored["labels"]),
            WordVectors.restore(stored["vectors"]) if stored["vectors"] else None,
            Encoder.restore(stored["encoder"], trusted) if stored["encoder"] else None,
            MorphologyPredictor.restore(stored["morphology"], trusted)
            if stored["morphology"]
            else None,
            list(map(float, stored["dev_scores"])),
        )
        pretrained = model.vectors or model.encoder
        require(
            "form" in model.lexicon.columns or not pretrained,
            "pretrained embeddings require the column form, "
            f"but columns is {model.lexicon.columns}",
        )
        load_weights(model.network, stored["weights"])
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_gpu_network": None}


def _to_array(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()


def _compute_confidence_features(log_probabilities: Array, starts: Ints) -> Array:
    """Convert `[word, 2]` head and label log-probabilities to `[word, 4]` calibration features.

    The columns are the log-odds of the head, of the label and of both, and the sentence's mean
    probability of both. `starts` holds the word offsets of the sentences.
    """
    head, label = np.exp(np.nan_to_num(log_probabilities)).T
    probabilities = np.stack([head, label, head * label], axis=1).clip(
        _PROBABILITY_EPSILON, 1 - _PROBABILITY_EPSILON
    )
    lengths = np.diff(starts)
    sentence_means = np.repeat(np.add.reduceat(probabilities[:, 2], starts[:-1]) / lengths, lengths)
    log_odds = np.log(probabilities / (1 - probabilities))
    return np.column_stack([log_odds, sentence_means]).astype(np.float32)
