"""A network as one self-describing ONNX file."""

import copy
import logging
import warnings
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor

from crossnav.errors import CrossnavError
from crossnav.policies.card import METADATA_KEY, Card
from crossnav.policies.checksum import CHECKSUM_METADATA, with_checksum
from crossnav.policies.forms.algebra import Constants
from crossnav.policies.network import Architecture, Network
from crossnav.policies.student import BATCH_AXIS, STATE
from crossnav.policies.weights import card_of, new_network
from crossnav.robot.body import FIELDS
from crossnav.robot.primitives import COUNT, PRIMITIVES
from crossnav.user_code import describe_error

_OPSET = 18


class _File(Constants):
    """A network with the file's inputs and outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        limits = [FIELDS.index(name) for name in ("max_vx", "max_vy", "max_yaw_rate", "max_reverse")]
        self.keep("limits", np.eye(len(FIELDS))[:, limits])
        self.keep("primitives", _with_reverse(torch.tensor(PRIMITIVES)).numpy())
        self.keep("axes", np.eye(3)[[0, 1, 2, 0]])

    def forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        scores, states = self.network(inputs), []
        if size := self.network.state_size:
            scores, *states = scores.split((scores.shape[1] - size, size), 1)
        if (descriptor := inputs.get("descriptor")) is None:
            return [scores]
        if scores.shape[1] == COUNT:
            shares = self.primitives.index_select(0, scores.argmax(1))
        else:
            shares = _with_reverse(scores.clamp(-1, 1))
        return [scores, (shares * (descriptor @ self.limits)) @ self.axes, *states]


def _with_reverse(shares: Tensor) -> Tensor:
    """Normalized twists with backward motion in a fourth column, since it has a limit of its own."""
    vx = shares[:, :1]
    return torch.cat([vx.relu(), shares[:, 1:], vx.clamp(max=0.0)], 1)


def to_onnx(network: Network, card: Card | None = None) -> bytes:
    """The content of a policy.onnx, from observation keys to "scores" and "twist_command".

    The `paper` and `geometry` forms read the fields of `Features`, and give only "scores".

    Raises:
        CrossnavError: If a user's module has operations that ONNX lacks.
    """
    graph_of = traced(network.architecture) if network.architecture else _trace(copy.deepcopy(network).cpu())
    model, weights = onnx.load_from_string(graph_of), _File(network).state_dict()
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
    with torch.random.fork_rng(devices=[]):
        return _trace(new_network(architecture))


def _trace(network: Network) -> bytes:
    example = network.as_tensors(network.encoder.new(2))
    # ONNX lets no output have the name of an input.
    outputs = ["scores", "twist_command"] if "descriptor" in example else ["scores"]
    if network.state_size:
        example[STATE], outputs = torch.zeros(2, network.state_size), [*outputs, f"next_{STATE}"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program = torch.onnx.export(
                _File(network).eval(),
                kwargs={"inputs": example},
                input_names=list(example),
                output_names=outputs,
                dynamic_shapes={"inputs": {name: {0: BATCH_AXIS} for name in example}},
                opset_version=_OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise CrossnavError(
                f"student cannot be exported to ONNX ({describe_error(error.__cause__ or error)}); "
                "use only tensor operations, with no branch on a tensor's value."
            ) from error
    assert program is not None
    return program.model_proto.SerializeToString()
