"""From a torch network to a small ONNX file."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

# A layer with more weights than this is stored in 8 bits. Only the last ones are, since the error would add up.
_MOST_16_BIT_WEIGHTS = 60_000


def compact_onnx(net: torch.nn.Module, side_px: int, outputs: Sequence[str]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            net.eval(), (torch.zeros(1, 3, side_px, side_px),), file, dynamo=False, opset_version=17,
            input_names=["crops"], output_names=list(outputs), dynamic_axes={"crops": {0: "n"}},
        )  # fmt: skip
    return _compact(onnx.load_model_from_string(file.getvalue())).SerializeToString()


def _compact(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores each filter in few bits and a scale, which the graph multiplies out when it is loaded."""
    graph = model.graph
    for tensor in [tensor for tensor in graph.initializer if len(tensor.dims) > 1]:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        scales = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True) / 127 + np.float32(1e-12)
        large = values.size > _MOST_16_BIT_WEIGHTS
        stored = np.rint(values / scales).astype(np.int8) if large else (values / scales).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(stored, f"{name}.stored"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.scales"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.stored"], [f"{name}.floats"], to=TensorProto.FLOAT))
    return model
