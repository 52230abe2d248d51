"""A network as one self-describing ONNX file."""

import logging
import warnings
from functools import cache
from typing import Any

import onnx
import onnxscript.optimizer
import torch

from crossnav.policies.card import METADATA_KEY, Card
from crossnav.policies.checksum import CHECKSUM_METADATA, with_checksum
from crossnav.policies.features import Features, new_features
from crossnav.policies.network import Architecture, StudentNetwork
from crossnav.policies.student import BATCH_AXIS
from crossnav.policies.weights import card_of

_OPSET = 18


def to_onnx(network: StudentNetwork, card: Card | None = None) -> bytes:
    """The content of a policy.onnx. Its inputs are the fields of `Features`; its output is "scores"."""
    model = onnx.load_from_string(traced(network.architecture))
    weights = network.state_dict()
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name].cpu().numpy(), stored.name))
    model = onnxscript.optimizer.optimize(model)
    graph: Any = model.graph
    # The exporter's notes hold the paths of the source files.
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for part in (model, graph, *graph.node, *values):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return with_card(model, (card or card_of(network)).to_json())


def with_card(model: onnx.ModelProto, card: str) -> bytes:
    """The content of a file that holds the model, its card and a checksum."""
    onnx.helper.set_model_props(model, {METADATA_KEY: card, **CHECKSUM_METADATA})
    return with_checksum(model.SerializeToString())


@cache
def traced(architecture: Architecture) -> bytes:
    """The graph with each weight still under its own name. Tracing takes seconds, so it is done once."""
    example = tuple(map(torch.from_numpy, new_features(2)))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            StudentNetwork(architecture).eval(),
            example,
            input_names=Features._fields,
            output_names=["scores"],
            dynamic_shapes=[{0: BATCH_AXIS}] * len(example),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program.model_proto.SerializeToString()
