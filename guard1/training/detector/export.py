"""From a torch detector to ONNX that takes images of any size."""

import operator
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import fx, nn

from guard1.training.convnet import IR_VERSION, OPSET
from guard1.training.detector.networks import Yolo

# An ONNX operator, its constant inputs, and its attributes.
_Operation = tuple[str, list[Any], dict[str, Any]]


def to_onnx(net: Yolo) -> bytes:
    first, *steps, last = fx.symbolic_trace(net.eval()).graph.nodes
    nodes, constants = [], []
    for step in steps:
        kind, values, attributes = _layer(net.get_submodule(step.target)) if step.op == "call_module" else _call(step)
        arrays = [value.numpy(force=True) if torch.is_tensor(value) else value for value in values if value is not None]
        own = [numpy_helper.from_array(array, f"{step.name}.{number}") for number, array in enumerate(arrays)]
        inputs = [source.name for source in (*step.all_input_nodes, *own)]
        nodes.append(helper.make_node(kind, inputs, [step.name], **attributes))
        constants += own
    graph = helper.make_graph(
        nodes,
        "guard1-detector",
        [helper.make_tensor_value_info(first.name, TensorProto.FLOAT, [1, 1, "rows", "columns"])],
        [helper.make_tensor_value_info(last.args[0].name, TensorProto.FLOAT, [1, "values", "cells"])],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def _call(step: fx.Node) -> _Operation:
    operations: dict[object, _Operation] = {
        operator.add: ("Add", [], {}),
        torch.cat: ("Concat", [], {"axis": step.args[1]}),
        "flatten": ("Reshape", [np.array([0, 0, -1])], {}),
    }
    return operations[step.target]


def _layer(layer: nn.Module) -> _Operation:
    match layer:
        case nn.Conv2d():
            shape = {"kernel_shape": layer.kernel_size, "strides": layer.stride, "pads": layer.padding * 2}
            return "Conv", [layer.weight, layer.bias], shape
        case nn.BatchNorm2d():
            values = [layer.weight, layer.bias, layer.running_mean, layer.running_var]
            return "BatchNormalization", values, {"epsilon": layer.eps}
        case nn.LeakyReLU():
            return "LeakyRelu", [], {"alpha": layer.negative_slope}
        case nn.ReLU():
            return "Relu", [], {}
        case nn.MaxPool2d() | nn.AvgPool2d():
            kind = "MaxPool" if isinstance(layer, nn.MaxPool2d) else "AveragePool"
            return kind, [], {"kernel_shape": [layer.kernel_size] * 2, "strides": [layer.stride] * 2}
        case nn.ZeroPad2d():
            left, right, top, bottom = layer.padding
            return "Pad", [np.array([0, 0, top, left, 0, 0, bottom, right])], {}
        case nn.Upsample():
            scales = np.array([1, 1, layer.scale_factor, layer.scale_factor], np.float32)
            nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return "Resize", [np.empty(0, np.float32), scales], nearest
    raise TypeError(f"{layer} has no ONNX form")
