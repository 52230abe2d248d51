"""The action spaces, which are the same for every body."""

from typing import Any

import numpy as np
from gymnasium import spaces

from crossnav.errors import CrossnavError
from crossnav.robot.primitives import COUNT


def action_space(action_mode: str = "primitive") -> spaces.Space:
    return spaces.Discrete(COUNT) if action_mode == "primitive" else spaces.Box(-1, 1, (3,), np.float32)


def checked_actions(actions: Any, action_mode: str, count: int) -> np.ndarray:
    """`count` actions as an array, (count,) or (count, 3), or an error that names the bad one."""
    shape = (count,) if action_mode == "primitive" else (count, 3)
    wanted = f"an index from 0 to {COUNT - 1}" if action_mode == "primitive" else "three finite numbers"
    try:
        array = np.asarray(actions)
    except ValueError:
        array = np.empty(0)
    if array.dtype.kind not in "iuf" or (
        array.shape != shape and array.squeeze().shape != np.empty(shape).squeeze().shape
    ):
        each = "" if count == 1 else f" for each of {count} environments"
        raise CrossnavError(f"action is {actions!r:.80}; give {wanted}{each}.")
    array = array.reshape(shape)
    if action_mode == "twist":
        valid = np.isfinite(array)
    elif array.dtype.kind == "f":
        valid = np.isin(array, np.arange(COUNT))
    else:
        valid = array.astype(np.uint64) < COUNT
    if not valid.all():
        raise CrossnavError(f"action is {array[np.argwhere(~valid)[0, 0]].tolist()}; give {wanted}.")
    return array
