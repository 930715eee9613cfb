"""Load an encoder from a directory or the Hugging Face hub, without running remote code."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from pluggable_parser.core.arrays import require

_LOAD_LOCK = threading.Lock()  # loading changes process-wide settings of the libraries


def load_encoder(
    name: str, revision: str | None, layers: int | None, download: bool
) -> tuple[Any, Any]:
    """Return the tokenizer and the network, truncated to `layers` layers (default: two thirds).

    The hub is contacted only if `download` is true and `name` is not a directory.
    """
    is_directory = os.path.isdir(name)
    with _LOAD_LOCK, _suppress_library_output():
        if download and not is_directory:
            return _load_pretrained(name, revision, layers, download=True)
        with _block_hub_requests():
            directory = name if is_directory else _find_cached_directory(name, revision)
            return _load_pretrained(directory, revision, layers, download=False)


def _load_pretrained(
    source: str, revision: str | None, layers: int | None, download: bool
) -> tuple[Any, Any]:
    """Validate the configuration of `source`, then load its tokenizer and network."""
    from transformers import AutoConfig, AutoTokenizer

    options: dict[str, Any] = {
        "revision": revision,
        "trust_remote_code": False,
        "local_files_only": not download,
    }
    config = AutoConfig.from_pretrained(source, **options)
    require(
        not config.is_encoder_decoder, "is_encoder_decoder is true, expected an encoder-only model"
    )
    require(
        getattr(config, "quantization_config", None) is None,  # quantisers download kernels
        "its config.json has a quantization_config; use the unquantised encoder",
    )
    config.all_layers = layer_count = config.num_hidden_layers
    require(
        (layers or 0) <= layer_count,
        f"encoder_layers is {layers}, but the encoder has only {layer_count} layers",
    )
    config.num_hidden_layers = layers or max(1, layer_count * 2 // 3)
    tokenizer = AutoTokenizer.from_pretrained(source, add_prefix_space=True, **options)
    # Without its files, transformers makes a tokenizer that has almost only special tokens.
    require(len(tokenizer) - len(tokenizer.all_special_ids) > 1, "the tokenizer files are missing")
    return tokenizer, _load_network(source, config, options)


def fetch_latest_commit(name: str) -> str:
    """Return the commit hash of the main branch of the hub repository `name`."""
    from transformers.utils.hub import cached_file

    config = cached_file(name, "config.json")
    if config is None:
        raise ValueError("the encoder has no config.json")
    return Path(config).parent.name  # the cache names each directory after its commit


def _find_cached_directory(name: str, revision: str | None) -> str:
    """Return the cache directory of `name` at `revision`.

    Given a name, the libraries make requests even with `local_files_only`; given a path, they
    don't.
    """
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        raise FileNotFoundError(f"the encoder {name} is not in the Hugging Face cache")
    return os.path.dirname(config)


def _load_network(source: str, config: Any, options: dict[str, Any]) -> Any:
    """Load the safetensors at `source`. Raise `ValueError` if any used weight is missing."""
    from transformers import AutoModel

    network, report = AutoModel.from_pretrained(
        source,
        config=config,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        # Each of these can download a kernel and run it. None overrides the value in config.json.
        attn_implementation=None,
        experts_implementation=None,
        use_kernels=False,
        **options,
    )
    # transformers leaves missing weights random. Many encoders have no pooler; it is unused here.
    if missing_keys := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise ValueError(
            f"{len(missing_keys)} of its weights are missing, such as {min(missing_keys)}"
        )
    return network.eval()


@contextlib.contextmanager
def _block_hub_requests() -> Iterator[None]:
    """Enable offline mode: config keys such as `backbone` ignore `local_files_only`."""
    from huggingface_hub import constants

    was_offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline


@contextlib.contextmanager
def _suppress_library_output() -> Iterator[None]:
    """Disable transformers' progress bars and its warnings about the omitted layers."""
    from transformers.utils import logging

    library_logging: Any = logging
    verbosity, had_progress_bars = (
        library_logging.get_verbosity(),
        library_logging.is_progress_bar_enabled(),
    )
    library_logging.set_verbosity_error()
    library_logging.disable_progress_bar()
    try:
        yield
    finally:
        library_logging.set_verbosity(verbosity)
        if had_progress_bars:
            library_logging.enable_progress_bar()
