"""A Hugging Face encoder, which computes a contextual embedding for each word.

A model file stores the encoder's name and commit, not its weights. Since a model file is untrusted
input, these may only select an entry of the local Hugging Face cache, unless the user trusts the
name.
"""

import contextlib
import copy
import logging
import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from pluggable_parser.core.arrays import (
    Array,
    Ints,
    SerializedState,
    compute_offsets,
    require,
    validate_array,
)
from pluggable_parser.core.files import PathLike
from pluggable_parser.core.progress import ProgressCallback, discard_progress
from pluggable_parser.errors import ModelError, UserError
from pluggable_parser.stages.neural.devices import (
    CPU,
    MapFunction,
    use_mixed_precision,
    use_single_thread,
)
from pluggable_parser.stages.neural.extras import require_encoder, supports_int8
from pluggable_parser.stages.neural.pretrained import adapters, hub
from pluggable_parser.treebank.batching import plan_batches
from pluggable_parser.treebank.corpus import Column

_MAX_WINDOW = 512
_MAX_SUBWORDS_PER_WORD = 16
_BATCH_SUBWORD_COUNTS = {"cpu": 160, "cuda": 16_384}  # a CPU batch fits in the cache
# The embedding of these words is stored in the model, to detect a different encoder at load time.
_PROBE_WORDS = ("The", "same", "encoder", "?")
_COMMIT_PATTERN = re.compile("[0-9a-f]{40}")

logger = logging.getLogger(__name__)


class Sentences(Protocol):
    """The part of `Treebank` that the encoder reads: sentence offsets and the form column."""

    @property
    def starts(self) -> Ints: ...

    @property
    def columns(self) -> Mapping[str, Column]: ...


class EncoderConfig(NamedTuple):
    """Which encoder to run, and how. The field names are keys in model files."""

    name: str
    revision: str | None = None  # a hub commit; None for a directory or the main branch
    space_before: bool = True  # tokenise each word as if it followed a space
    layers: int | None = None
    int8: bool = False  # on a CPU, if onnxruntime is installed
    adapters: Mapping[str, Array] | None = None  # LoRA weights from fine-tuning


class Window(NamedTuple):
    """Subword ranges: the encoder reads `input_range`; the states in `output_range` are used."""

    input_range: range
    output_range: range


class Encoder:
    """Embeds a word as the mean state over its subwords and the layers after the first third.

    The middle layers carry the most syntactic information, so the last layers are not loaded.
    """

    def __init__(self, config: EncoderConfig, download: bool = False) -> None:
        self.config = config
        self.tokenizer, self.base_model = hub.load_encoder(
            config.name, config.revision, config.layers, download
        )
        _split_special_tokens(self.tokenizer)
        model_config = self.base_model.requires_grad_(False).config
        self.first_layer = min(model_config.all_layers // 3 + 1, model_config.num_hidden_layers)
        self.dimension: int = model_config.hidden_size
        # Find the special tokens, such as [CLS] and [SEP], that surround every input.
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        content_indices = np.flatnonzero(np.equal(sample["special_tokens_mask"], 0))
        self.prefix_ids = sample["input_ids"][: content_indices[0]]
        self.suffix_ids = sample["input_ids"][content_indices[-1] + 1 :]
        max_length = min(_MAX_WINDOW, self.tokenizer.model_max_length)
        if (
            position_count := getattr(model_config, "max_position_embeddings", -1)
        ) > 0:  # XLNet's is -1
            max_length = min(max_length, position_count - 2)  # RoBERTa reserves two positions
        self.window_size = max_length - len(self.prefix_ids) - len(self.suffix_ids)
        require(
            self.window_size > 0,
            f"the encoder's maximum input length is {max_length} subwords, "
            "expected more than its special token count",
        )
        self.adapted_model = config.adapters and adapters.load_adapters(
            self.base_model, config.adapters
        )
        self._networks: dict[str, Any] = {}  # by device type
        self._lock = threading.Lock()
        with use_single_thread(), torch.inference_mode():
            subwords = np.concatenate(self._tokenize_forms(list(_PROBE_WORDS)))
            window = Window(range(len(subwords)), range(len(subwords)))
            (states,) = self._compute_states(self.base_model, subwords, [window], CPU)
        self.probe_embedding = states.mean(0).numpy()

    @classmethod
    def from_pretrained(cls, name: str, layers: int | None = None, int8: bool = False) -> Self:
        """Load the encoder `name`, downloading it if necessary. `name` must come from the user."""
        try:
            revision = None if os.path.isdir(name) else hub.fetch_latest_commit(name)
            return cls(EncoderConfig(name, revision, layers=layers, int8=int8), download=True)
        except Exception as error:  # the hub, file and model libraries raise unrelated types
            raise UserError(f"cannot use the encoder {name}: {_summarize_error(error)}") from error

    def has_name(self, name: PathLike) -> bool:
        return os.path.realpath(name) == os.path.realpath(self.config.name)

    def with_config(self, **changes: Any) -> Self:
        """Return a copy that shares the base weights, with `adapters` or `int8` changed."""
        encoder_copy = object.__new__(type(self))  # `copy.copy` would load it again
        vars(encoder_copy).update(vars(self))
        encoder_copy.config, encoder_copy._networks = self.config._replace(**changes), {}
        encoder_copy.adapted_model = encoder_copy.config.adapters and adapters.load_adapters(
            self.base_model, encoder_copy.config.adapters
        )
        return encoder_copy

    def embed_words(
        self,
        sentences: Sentences,
        device: torch.device,
        map_function: MapFunction = map,
        report_progress: ProgressCallback = discard_progress,
        network: Any = None,
    ) -> Array:
        """Return the `[word, dimension]` float16 embeddings of `sentences`.

        `network` is the copy of the encoder's network that is being fine-tuned, if any.
        """
        network = network or self._get_network(device)
        subwords, subword_counts, windows = self._plan_windows(sentences)
        states = np.empty((len(subwords), self.dimension), np.float16)

        def embed_batch(indices: Array) -> None:
            batch = [windows[index] for index in indices]
            with torch.inference_mode():
                window_states = self._compute_states(network, subwords, batch, device)
            for (_, output_range), rows in zip(batch, window_states, strict=True):
                states[output_range.start : output_range.stop] = rows.cpu().numpy()
            report_progress(sum(map(len, window_states)) * len(subword_counts) / len(subwords))

        lengths = np.array([len(input_range) for input_range, _ in windows], np.int32)
        # On a CPU, batch only windows of equal length: padding would change the last digits of
        # a sum, and int8 rounding would amplify the difference.
        groups = lengths if device == CPU else np.zeros_like(lengths)
        batches = [
            group_indices[batch]
            for group_indices in (np.flatnonzero(groups == group) for group in np.unique(groups))
            for batch in plan_batches(lengths[group_indices], _BATCH_SUBWORD_COUNTS[device.type])
        ]
        list(map_function(embed_batch, batches))
        offsets = compute_offsets(subword_counts)
        vectors = states[offsets[:-1]]
        for word_index in np.flatnonzero(subword_counts > 1):
            vectors[word_index] = states[offsets[word_index] : offsets[word_index + 1]].mean(axis=0)
        return vectors

    def embed_with_gradient(
        self, sentences: Sentences, device: torch.device, network: Any
    ) -> Tensor:
        """Return differentiable `[word, dimension]` embeddings from `network`, for fine-tuning."""
        subwords, subword_counts, windows = self._plan_windows(sentences)
        states = torch.cat(self._compute_states(network, subwords, windows, device))
        return torch.segment_reduce(
            states, "mean", lengths=torch.tensor(subword_counts, device=device)
        )

    def _plan_windows(self, sentences: Sentences) -> tuple[Array, Array, list[Window]]:
        """Return the subword ids of `sentences`, each word's subword count, and the windows."""
        codes, forms = sentences.columns["form"]
        subwords_by_form = self._tokenize_forms(forms)
        subword_counts = np.array([len(form_subwords) for form_subwords in subwords_by_form])[codes]
        sentence_offsets = compute_offsets(subword_counts)[sentences.starts].tolist()
        windows = [
            window
            for sentence_range in map(
                range, sentence_offsets[:-1], sentence_offsets[1:], strict=True
            )
            for window in iter_windows(sentence_range, self.window_size)
        ]
        return np.concatenate([subwords_by_form[code] for code in codes]), subword_counts, windows

    def _tokenize_forms(self, forms: list[str]) -> list[list[int]]:
        """Return the subword ids of each of `forms`; never an empty list."""
        # Some tokenizers ignore add_prefix_space, and others would double an explicit space. So
        # each form follows a dummy word, whose subwords are then dropped.
        texts = (
            ["a", *(f"a {form}" for form in forms)] if self.config.space_before else ["", *forms]
        )
        with self._lock:  # each call changes the tokenizer's settings
            dummy_subwords, *subwords_by_form = self.tokenizer(
                texts, add_special_tokens=False, verbose=False
            )["input_ids"]
        unknown_ids = [self.tokenizer.unk_token_id or 0]
        return [
            subwords[len(dummy_subwords) :][:_MAX_SUBWORDS_PER_WORD] or unknown_ids
            for subwords in subwords_by_form
        ]

    def _get_network(self, device: torch.device) -> Any:
        """Return the cached inference network for `device`: adapters merged, int8 if enabled."""
        with self._lock:
            if device.type not in self._networks:
                network = (
                    adapters.merge_adapters(self.adapted_model)
                    if self.adapted_model
                    else self.base_model
                )
                if device != CPU:
                    network = copy.deepcopy(network).to(device)
                elif self.config.int8 and supports_int8():
                    from pluggable_parser.stages.neural.pretrained.int8 import (
                        quantise_linear_layers,
                    )

                    network = quantise_linear_layers(adapters.copy_with_shared_weights(network))
                self._networks[device.type] = network
            return self._networks[device.type]

    def _compute_states(
        self, network: Any, subwords: Array, windows: list[Window], device: torch.device
    ) -> list[Tensor]:
        """Return the `[subword, dimension]` states of the `output_range` of each of `windows`."""
        texts = (
            subwords[input_range.start : input_range.stop].tolist() for input_range, _ in windows
        )
        rows = [torch.tensor([*self.prefix_ids, *text, *self.suffix_ids]) for text in texts]
        pad = torch.nn.utils.rnn.pad_sequence
        ids = pad(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad([torch.ones_like(row) for row in rows], batch_first=True)
        with use_mixed_precision(device):
            layers = network(
                input_ids=ids.to(device), attention_mask=mask.to(device), output_hidden_states=True
            ).hidden_states
        # [window, subword, dimension]
        states = torch.stack(layers[self.first_layer :]).float().mean(dim=0)
        return [
            row[len(self.prefix_ids) + output_range.start - input_range.start :][
                : len(output_range)
            ]
            for row, (input_range, output_range) in zip(states, windows, strict=True)
        ]

    def stored(self) -> SerializedState:
        name = self.config.name
        # Store only a directory's base name: the user's paths stay private, and it can be moved.
        name = f"./{Path(name).resolve().name}" if os.path.isdir(name) else name
        return self.config._asdict() | {"name": name, "probe": self.probe_embedding}

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        """Load the encoder that `stored` names. Only `trusted` names allow downloads or paths."""
        config = EncoderConfig._make(stored[field] for field in EncoderConfig._fields)
        name, revision = config.name, config.revision
        probe = validate_array("probe", stored["probe"], np.float32)
        require(isinstance(name, str), f"the encoder's name must be a string, got {name!r}")
        require(
            revision is None or _COMMIT_PATTERN.fullmatch(revision),
            f"revision must be a 40-digit commit hash, got {revision!r}",
        )
        require(
            type(config.space_before) is type(config.int8) is bool,
            f"space_before and int8 must be bools, got {config.space_before!r} and {config.int8!r}",
        )
        require(
            config.layers is None or config.layers > 0,
            f"the encoder's layers must be > 0, got {config.layers!r}",
        )
        require_encoder(ModelError, adapters=bool(config.adapters))
        directories = (path for path in trusted if revision is None and os.path.isdir(path))
        name = next(
            (path for path in directories if Path(path).resolve().name == Path(name).name), name
        )
        trust_hint = f"give --trust {name} (in Python, trusted=[{name!r}])"
        if name not in trusted and (name.startswith("./") or os.path.lexists(name)):
            raise ModelError(
                f"the model requires the encoder in the directory {name}. "
                f"To load that, {trust_hint}, or its path"
            )
        try:
            encoder = cls._load_cached_or_download(
                config._replace(name=name, adapters=None), probe, may_download=name in trusted
            )
        except Exception as error:
            if name in trusted:
                raise ModelError(
                    f"cannot use the encoder {name}: {_summarize_error(error)}"
                ) from error
            raise ModelError(
                f"the model requires the encoder {name} (revision {revision or 'main'}), "
                "which cannot be loaded from this machine's Hugging Face cache. "
                f"To download it, {trust_hint}"
            ) from error
        if not encoder._matches_probe(probe):
            raise ModelError(
                f"the encoder {name} does not match the encoder that the model was trained with"
            )
        if config.int8 and not supports_int8():
            logger.info("onnxruntime is not installed, so the encoder runs in float32, not int8.")
        return encoder.with_config(adapters=config.adapters)

    @classmethod
    def _load_cached_or_download(
        cls, config: EncoderConfig, probe: Array, may_download: bool
    ) -> Self:
        """Download only if the local files are absent, incomplete or do not reproduce `probe`."""
        if may_download:
            with contextlib.suppress(Exception):  # its type depends on which file is missing
                if (encoder := cls(config))._matches_probe(probe):
                    return encoder
        return cls(config, may_download)

    def _matches_probe(self, probe: Array) -> bool:
        return probe.shape == self.probe_embedding.shape and np.allclose(
            probe, self.probe_embedding, 0.01, 0.01
        )

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.config,)  # the receiving process reads its own copy


def iter_windows(subwords: range, size: int) -> Iterator[Window]:
    """Cover the sentence `subwords` with overlapping windows of at most `size` subwords.

    Each subword gets `size // 4` subwords of context on each side, or as many as the sentence has.
    """
    margin, next_index = size // 4, subwords.start
    while next_index < subwords.stop:
        start = max(subwords.start, min(next_index - margin, subwords.stop - size))
        stop = min(start + size, subwords.stop)
        output_range = range(next_index, stop if stop == subwords.stop else stop - margin)
        yield Window(range(start, stop), output_range)
        next_index = output_range.stop


def _summarize_error(error: Exception) -> str:
    """Return the first line of the message of `error`, truncated to 300 characters."""
    return str(error).strip().partition("\n")[0][:300]


def _split_special_tokens(tokenizer: Any) -> None:
    """Configure `tokenizer` so that no input text matches one of its special tokens."""
    from tokenizers import Regex, pre_tokenizers

    tokenizer.split_special_tokens = True
    if not tokenizer.is_fast:
        return
    # That flag only disables the added-token matcher. A Unigram model, such as XLM-R's, also has
    # the tokens in its vocabulary, so insert a pre-token boundary after their first character.
    backend = tokenizer.backend_tokenizer
    patterns = [
        f"{re.escape(token.content[0])}(?={re.escape(token.content[1:])})"
        for token in tokenizer.added_tokens_decoder.values()
        if token.special and len(token.content) > 1
    ]
    if patterns:
        split = pre_tokenizers.Split(Regex("|".join(patterns)), "merged_with_previous")
        steps = [step for step in (backend.pre_tokenizer, split) if step is not None]
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
