"""Fine-tune an encoder with LoRA (Hu et al., 2022), so that a model stores only the adapters."""

import copy
import itertools
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pluggable_parser.core.arrays import Array, require, validate_array


def copy_with_shared_weights(network: nn.Module) -> Any:
    """Return a copy of `network` that shares its tensors, but whose layers can be replaced."""
    weights = itertools.chain(network.parameters(), network.buffers())
    return copy.deepcopy(network, {id(tensor): tensor for tensor in weights})


def with_adapters(network: nn.Module, rank: int, seed: int) -> Any:
    """Return a copy of `network` with a pair of rank-`rank` matrices on each linear layer.

    Their product is initially zero, so the output is unchanged until they are trained.
    """
    import peft

    names = [
        name
        for name, layer in network.named_modules()
        if type(layer) is nn.Linear and not name.startswith("pooler")
    ]
    config = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=names or "all-linear")
    with torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(seed)
        return peft.get_peft_model(copy_with_shared_weights(network), config).eval()


def get_adapter_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return the trainable parameters of `network`, which are its adapters, by name."""
    return {name: tensor for name, tensor in network.named_parameters() if tensor.requires_grad}


def load_adapters(network: nn.Module, stored: Mapping[str, Array]) -> Any:
    """Return a copy of `network` with the `stored` adapter weights."""
    rank = len(next(iter(stored.values())))
    adapted_network = with_adapters(network, rank, seed=0)
    adapter_weights = get_adapter_weights(adapted_network)
    require(
        adapter_weights.keys() == stored.keys(),
        "the adapters do not match the encoder: mismatched weight names "
        f"{sorted(adapter_weights.keys() ^ stored.keys())[:3]}",
    )
    with torch.no_grad():
        for name, tensor in adapter_weights.items():
            tensor.copy_(
                torch.from_numpy(
                    validate_array(name, stored[name], np.float32, tuple(tensor.shape))
                )
            )
    return adapted_network


def merge_adapters(adapted: Any) -> Any:
    """Return a copy of `adapted` with the adapters merged into its weights, which runs faster."""
    copied_network = copy_with_shared_weights(adapted)
    for layer in copied_network.modules():
        if base := getattr(layer, "base_layer", None):
            base.weight = nn.Parameter(base.weight.clone(), requires_grad=False)
    return copied_network.merge_and_unload()
