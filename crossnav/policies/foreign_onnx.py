"""ONNX files that crossnav did not write, whose inputs are named after the observation's keys."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from crossnav.errors import CrossnavError
from crossnav.files import read_bytes
from crossnav.perception.observation import Observation, observation_space
from crossnav.policies.adapters import with_motion
from crossnav.policies.card import MAX_POLICY_BYTES, METADATA_KEY
from crossnav.policies.checksum import has_checksum
from crossnav.policies.student import Student
from crossnav.robot.primitives import COUNT

_TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "int32": np.int32}
_TYPES = {f"tensor({name})": kind for name, kind in _TYPES.items()}


def open_onnx(path: Path) -> Any:
    """A Student if crossnav exported the file; otherwise a function of one observation."""
    # A file with a checksum is verified before onnxruntime reads it.
    if path.stat().st_size > MAX_POLICY_BYTES or not has_checksum(read_bytes(path, MAX_POLICY_BYTES)):
        session = _open(path)
        if not any(METADATA_KEY in key for key in session.get_modelmeta().custom_metadata_map):
            return OnnxFunction(path, session)
    return Student(path)


class OnnxFunction:
    """Its first output is a primitive's index, a score for each primitive, or a normalized twist."""

    def __init__(self, path: Path, session: Any = None) -> None:
        self._path, self._session = path, session or _open(path)
        self._inputs = self._session.get_inputs()
        self._output = self._session.get_outputs()[0].name
        keys = list(observation_space(motion=True))
        if not self._inputs or any(one.name not in keys or one.type not in _TYPES for one in self._inputs):
            names = ", ".join(one.name for one in self._inputs)
            raise CrossnavError(
                f"{path} is not a crossnav policy: its inputs are ({names:.200}); name each after one of "
                f"{', '.join(keys)}, and make it a float or an integer."
            )

    def __call__(self, observation: Observation) -> Any:
        feed, observation = {}, with_motion(observation, True)
        for one in self._inputs:
            value = np.asarray(observation[one.name], _TYPES[one.type])
            feed[one.name] = value.reshape((1,) * (len(one.shape) - value.ndim) + value.shape)
        output = np.squeeze(self._session.run([self._output], feed)[0])
        if output.shape != (COUNT,):
            return output
        return np.nan if np.isnan(output).any() else output.argmax()

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxFunction, (self._path.resolve(),)


def _open(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base.
        raise CrossnavError(
            f"{path} is damaged, or is not an ONNX file that onnxruntime can run; "
            "give a run's folder or its policy.onnx."
        ) from error
