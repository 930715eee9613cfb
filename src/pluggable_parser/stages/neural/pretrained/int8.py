"""Run a network's linear layers in 8-bit integers, which a CPU multiplies twice as fast.

ONNX Runtime does the arithmetic, since torch has deprecated its own. Each row of the input gets its
own scale, so a sentence's result does not depend on the others in its batch.
"""

import os

import numpy as np
import torch
from torch import Tensor, nn

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime

_MAX_QUANTIZED_WEIGHT = 63  # with all eight bits, AVX2's sums of two products could overflow
# Scale each row of x to [-1, 1], quantise it in steps of 1/127, multiply, and undo the scaling.
_GRAPH = """
<ir_version: 9, opset_import: ["": 17]>
linear (float[rows, inputs] x) => (float[rows, outputs] y)
<float step = {0.007874016}, uint8 zero = {128}, float tiny = {1e-30}> {
    sizes = Abs(x)
    largest = ReduceMax<axes = [1]>(sizes)
    row_scale = Max(largest, tiny)
    scaled = Div(x, row_scale)
    bytes = QuantizeLinear(scaled, step, zero)
    sums = MatMulInteger(bytes, weights, zero)
    floats = Cast<to = 1>(sums)
    scale = Mul(step, weight_scale)
    products = Mul(floats, scale)
    unscaled = Mul(products, row_scale)
    y = Add(unscaled, bias)
}
"""


class Int8Linear(nn.Module):
    """An inference-only replacement for `nn.Linear`, with one weight scale per output."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weights = layer.weight.detach().numpy().T  # [input, output]
        scale = np.abs(weights).max(axis=0).clip(min=1e-30) / _MAX_QUANTIZED_WEIGHT
        arrays = {
            "weights": np.round(weights / scale).astype(np.int8),
            "weight_scale": scale,
            "bias": np.zeros_like(scale) if layer.bias is None else layer.bias.detach().numpy(),
        }
        model = onnx.parser.parse_model(_GRAPH)
        model.graph.initializer.extend(
            map(onnx.numpy_helper.from_array, arrays.values(), arrays, strict=True)
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # otherwise each layer retains its own memory pool
        self.session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def forward(self, values: Tensor) -> Tensor:
        (rows,) = self.session.run(None, {"x": values.flatten(0, -2).numpy()})
        return torch.from_numpy(rows).view(*values.shape[:-1], -1)


def quantise_linear_layers(network: nn.Module) -> nn.Module:
    """Replace each `nn.Linear` of `network` with an `Int8Linear`, in place."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, Int8Linear(child))
    return network
