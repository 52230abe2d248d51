"""A network's stored form: safetensors beside a JSON card. Neither can run code."""

import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from crossnav.errors import CrossnavError
from crossnav.files import MAX_BYTES, read_bytes
from crossnav.policies.card import (
    CARD_FILE,
    MAX_POLICY_BYTES,
    SHIPPED,
    WEIGHTS_FILE,
    BodyRange,
    Card,
    whole_range,
)
from crossnav.policies.checksum import CHECKSUM_METADATA, verify_checksum, with_checksum
from crossnav.policies.network import Architecture, StudentNetwork


def card_of(network: StudentNetwork, trained_range: BodyRange | None = None) -> Card:
    architecture = network.architecture
    return Card(asdict(architecture), architecture.head, trained_range or whole_range(), network.encoder)


def stored_files(network: StudentNetwork, card: Card) -> dict[str, bytes]:
    """The files that `load_network` reads, by name, in the order to write them."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    weights = with_checksum(safetensors.torch.save(tensors, CHECKSUM_METADATA))
    return {WEIGHTS_FILE: weights, CARD_FILE: card.to_json().encode()}


def load_network(run: str | os.PathLike = "student") -> tuple[StudentNetwork, Card]:
    """The network of a run folder, of a file in one, or of "student", the shipped policy."""
    folder = SHIPPED if run == "student" else Path(run).expanduser()
    folder = folder.parent if folder.is_file() else folder
    if not (folder / WEIGHTS_FILE).is_file():
        raise CrossnavError(
            f"{run} holds no {WEIGHTS_FILE}; give a folder from `crossnav distill`, or student."
        )
    card = Card.from_json(read_bytes(folder / CARD_FILE, MAX_BYTES), folder / CARD_FILE)
    content = read_bytes(folder / WEIGHTS_FILE, MAX_POLICY_BYTES)
    verify_checksum(content, folder / WEIGHTS_FILE, card.needs_checksum)
    try:
        network = StudentNetwork(Architecture(**card.architecture), card.encoder)
        network.load_state_dict(safetensors.torch.load(content))
    except (SafetensorError, RuntimeError, TypeError) as error:
        raise CrossnavError(
            f"{folder / WEIGHTS_FILE} is damaged or does not fit {CARD_FILE}; copy both again."
        ) from error
    return network, card
