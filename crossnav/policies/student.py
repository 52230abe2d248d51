"""An exported policy, run by onnxruntime on one thread."""

import os
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from crossnav.envs.spaces import action_space
from crossnav.errors import CrossnavError
from crossnav.files import read_bytes
from crossnav.perception.observation import (
    MOTION_KEY,
    Observation,
    ObservationArrays,
    SingleObservation,
    like,
)
from crossnav.policies.card import MAX_POLICY_BYTES, METADATA_KEY, ONNX_FILE, SHIPPED, Card
from crossnav.policies.checksum import verify_checksum
from crossnav.robot.descriptor import Descriptor, DescriptorSource

BATCH_AXIS, STATE = "batch", "memory"
_CHUNK = 16
"""Larger batches run in pieces that stay in the processor's cache."""


class _Buffers(threading.local):
    """What one decision reads and writes, bound to the session. A thread gets its own at its first use."""

    def __init__(self, session: onnxruntime.InferenceSession, card: Card) -> None:
        self.singles = {on: SingleObservation(ObservationArrays.zeros(motion=on)) for on in (False, True)}
        features, binding = card.encoder.new(1), session.io_binding()
        # The first run tests the weights, and a body of no size would give no numbers.
        for name in set(features._fields) - {"previous"}:
            getattr(features, name)[:] = 1
        output = np.zeros((1, getattr(action_space(card.action_mode), "n", 3)), np.float32)
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        for entry in session.get_inputs():
            is_state = entry.name == STATE
            array = np.zeros((1, entry.shape[1]), np.float32) if is_state else getattr(features, entry.name)
            binding.bind_ortvalue_input(entry.name, wrap(array))
        binding.bind_ortvalue_output(session.get_outputs()[0].name, wrap(output))
        session.run_with_iobinding(binding)
        for array in features:
            array[:] = 0
        self.bound = card.encoder.workspace.array(), features, binding, output[0]


class Student:
    """A distilled policy with SB3's `predict`. Threads may share one.

    Args:
        path: A policy.onnx, the run folder that holds one, or its content. Default: the shipped policy.

    Attributes:
        card: Its architecture, action mode and trained range.
        state_size: How many numbers it keeps between steps. Only `predict` carries them on.
    """

    def __init__(self, path: str | os.PathLike | bytes | None = None) -> None:
        if isinstance(path, bytes):
            self._name, self._model = "the policy", path
        else:
            file = Path(SHIPPED if path is None else path).expanduser()
            file = file / ONNX_FILE if file.is_dir() or path is None else file
            self._name, self._model = str(file), read_bytes(file, MAX_POLICY_BYTES)
        verify_checksum(self._model, self._name, required=False)  # Before onnxruntime reads it.
        self._session = self._open(rows=1)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise CrossnavError(f"{self._name} is not a crossnav policy; give one from `crossnav distill`.")
        self.card = Card.from_json(metadata[METADATA_KEY], self._name)
        verify_checksum(self._model, self._name, self.card.needs_checksum)
        self.action_space = action_space(self.card.action_mode)
        self._takes_primitives = self.card.action_mode == "primitive"
        self._checked = b""
        self.state_size = sum(one.shape[1] for one in self._session.get_inputs() if one.name == STATE)
        try:
            self._buffers = _Buffers(self._session, self.card)
        except Exception as error:
            raise CrossnavError(f"{self._name} does not fit its own metadata; export it again.") from error
        if not np.isfinite(self._buffers.bound[-1]).all():
            raise CrossnavError(f"{self._name} has weights that are not numbers; train or copy it again.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Student, (self._model,)

    def check_body(self, descriptor: DescriptorSource) -> None:
        """Refuse a body that this policy was not trained for, with the command that trains one."""
        name = os.fspath(descriptor) if isinstance(descriptor, str | os.PathLike) else None
        self.card.check(Descriptor.load(descriptor).to_vector(), name)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """The best action for one observation or a batch, whatever `deterministic` says."""
        if self.state_size:
            if state is not None and episode_start is not None:
                state = np.where(np.reshape(episode_start, (-1, 1)), np.float32(0), state)
            scores, state = self.run(self._encoded(observation), state)
            return like(observation, self.actions(scores)), state
        if rows := self._take_single(observation):
            return self.actions(self.decide(rows)), None
        return like(observation, self.actions(self.scores(observation))), None

    def scores(self, observation: Observation) -> np.ndarray:
        """(n, K) logits, or (n, 3) from a twist head; n is 1 for a single observation."""
        if rows := self._take_single(observation):
            return self.decide(rows)[None].copy()
        return self.run(self._encoded(observation))[0]

    def decide(self, rows: ObservationArrays) -> np.ndarray:
        """The scores of one observation, unchecked, in a buffer that this thread's next call overwrites."""
        workspace, features, binding, scores = self._buffers.bound
        self.card.encoder.write(rows, workspace, features)
        self._session.run_with_iobinding(binding)
        return scores

    def run(self, inputs: Any, state: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The scores of observations that are already encoded, and the next state."""
        state = np.zeros((len(inputs[0]), self.state_size), np.float32) if state is None else state
        arrays = inputs._asdict() | {STATE: state}
        pieces = [
            self._batch_session.run(
                None, {name: arrays[name][first : first + _CHUNK] for name in self._inputs}
            )
            for first in range(0, len(state), _CHUNK)
        ]
        outputs = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        return outputs[0], outputs[-1] if self.state_size else state

    def actions(self, scores: np.ndarray) -> Any:
        return scores.argmax(-1) if self._takes_primitives else scores.clip(-1, 1)

    def _encoded(self, observation: Observation) -> Any:
        inputs = self.card.encoder(observation)
        self._check(np.asarray(observation["descriptor"], np.float32))
        return inputs

    def _take_single(self, observation: Observation) -> ObservationArrays | None:
        """Copy an observation into the buffers if it fits them as it is."""
        single = self._buffers.singles[isinstance(observation, dict) and MOTION_KEY in observation]
        if not single.write(observation):
            return None
        self._check(observation["descriptor"])
        return single.arrays

    def _check(self, descriptors: np.ndarray) -> None:
        if (content := descriptors.tobytes()) != self._checked:
            self.card.check(descriptors)
            self._checked = content

    @cached_property
    def _batch_session(self) -> onnxruntime.InferenceSession:
        return self._open(rows=None)

    @cached_property
    def _inputs(self) -> list[str]:
        return [entry.name for entry in self._session.get_inputs()]

    def _open(self, rows: int | None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        if rows:
            # With every shape known, the arithmetic on shapes is done once, here.
            options.add_free_dimension_override_by_name(BATCH_AXIS, rows)
        try:
            return onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise CrossnavError(
                f"{self._name} is damaged, or is not a readable ONNX file; "
                "give a policy.onnx from `crossnav distill`."
            ) from error
