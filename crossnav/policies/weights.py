"""A network's stored form: safetensors beside a JSON card. Neither can run code."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from crossnav.errors import CrossnavError
from crossnav.files import MAX_BYTES, read_bytes
from crossnav.policies.card import (
    CARD_FILE,
    MAX_POLICY_BYTES,
    SHIPPED,
    WEIGHTS_FILE,
    Card,
)
from crossnav.policies.checksum import CHECKSUM_METADATA, verify_checksum, with_checksum
from crossnav.policies.features import Encoder
from crossnav.policies.forms.encoded import EncodedNetwork
from crossnav.policies.forms.lookahead import LookaheadNetwork
from crossnav.policies.network import Architecture, Network


def new_network(architecture: Architecture, encoder: Encoder | None = None) -> Network:
    """An untrained one."""
    is_graph = architecture.form == "lookahead"
    return LookaheadNetwork(architecture) if is_graph else EncodedNetwork(architecture, encoder)


def card_of(network: Network, head: str = "primitive", **fields: Any) -> Card:
    """`head` is that of a user's own module."""
    architecture = asdict(network.architecture) if network.architecture else {}
    return Card(architecture, architecture.get("head", head), encoder=network.encoder, **fields)


def stored_files(network: Network, card: Card) -> dict[str, bytes]:
    """The files that `load_network` reads, by name, in the order to write them."""
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()}
    weights = with_checksum(safetensors.torch.save(tensors, CHECKSUM_METADATA))
    return {WEIGHTS_FILE: weights, CARD_FILE: card.to_json().encode()}


def run_folder(run: str | os.PathLike) -> Path:
    folder = SHIPPED if run == "student" else Path(run).expanduser()
    folder = folder.parent if folder.is_file() else folder
    if not (folder / WEIGHTS_FILE).is_file():
        raise CrossnavError(
            f"{run} holds no {WEIGHTS_FILE}; give a folder from `crossnav distill`, or student."
        )
    return folder


def read_card(run: str | os.PathLike) -> Card:
    path = run_folder(run) / CARD_FILE
    return Card.from_json(read_bytes(path, MAX_BYTES), path)


def load_network(run: str | os.PathLike = "student", own: Network | None = None) -> tuple[Network, Card]:
    """The network of a run folder, of a file in one, or of "student".

    Args:
        own: Takes the weights, if the run trained a user's module.
    """
    folder, card = run_folder(run), read_card(run)
    fitted = "the student" if own else CARD_FILE
    content = read_bytes(folder / WEIGHTS_FILE, MAX_POLICY_BYTES)
    verify_checksum(content, folder / WEIGHTS_FILE, card.needs_checksum)
    if not card.architecture and own is None:
        raise CrossnavError(
            f"{run} trained a module of its own, whose code it lacks; give that as the student."
        )
    try:
        network = own or new_network(Architecture(**card.architecture), card.encoder)
        network.load_state_dict(safetensors.torch.load(content))
    except (SafetensorError, RuntimeError, TypeError) as error:
        raise CrossnavError(
            f"{folder / WEIGHTS_FILE} is damaged or does not fit {fitted}; copy both again."
        ) from error
    return network, card
