"""`load_policy`: whatever names or is a policy, as an object with SB3's `predict`."""

import inspect
import os
import pkgutil
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym

from crossnav.errors import CrossnavError
from crossnav.perception.observation import Observation
from crossnav.policies.adapters import Adapted
from crossnav.policies.views.wrappers import WrapperSource
from crossnav.user_code import describe_error, import_attribute, names_attribute

BUILT_IN = {
    "student": "crossnav.policies.student:Student",
    "teacher": "crossnav.teachers.planner.teacher:Teacher",
    "dwa": "crossnav.teachers.dwa:DWA",
    "mppi": "crossnav.teachers.mppi:MPPI",
    "gap": "crossnav.teachers.gap:Gap",
    "oracle": "crossnav.teachers.oracle.oracle:Oracle",
    "random": "crossnav.policies.random_policy:RandomPolicy",
}
_PICKLE_SUFFIXES = (".zip", ".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib")
_PICKLE_STARTS = (b"\x80", b"PK")


class Policy(Protocol):
    """`predict` takes one observation or a batch. A batch's state has a row for each observation."""

    @property
    def action_space(self) -> gym.Space: ...

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]: ...


def load_policy(source: Any, wrappers: Sequence[WrapperSource] = ()) -> Policy:
    """A policy with SB3's `predict` and an `action_space`.

    Args:
        source: "student", "teacher", "teacher:N" (N sequences a decision), "oracle", "dwa", "mppi", "gap"
            or "random"; a run's folder or an ONNX file; "module:attribute" or "file.py:attribute"; or an
            object with `predict`, a function of the observation, or a class or factory that makes either.
        wrappers: Gymnasium observation wrappers to put between the environment and it, innermost first.
            An SB3 model gets the flat view, VecNormalize and VecFrameStack of its own environment unasked.

    Raises:
        CrossnavError: If the source cannot be found or made, is damaged, or is a pickle.
    """
    return adapt_policy(make_policy(source), policy_name(source), wrappers)


def make_policy(source: Any) -> Any:
    """The object that a source names or makes, as it is."""
    name = policy_name(source)
    if isinstance(source, str | os.PathLike):
        source = _find(source)
    if inspect.isclass(source) or _is_factory(source):
        try:
            source = source()
        except CrossnavError:
            raise
        except Exception as error:
            raise CrossnavError(
                f"policy '{name}' cannot be made ({describe_error(error)}); mend it."
            ) from error
    return source


def adapt_policy(source: Any, name: str, wrappers: Sequence[WrapperSource] = ()) -> Policy:
    """`load_policy` for an object that has been made."""
    if not callable(getattr(source, "predict", source)) or inspect.isbuiltin(source):
        raise CrossnavError(
            f"policy '{name}' is a {type(source).__name__}; give an object with predict, or a function."
        )
    is_ours = type(source).__module__.startswith("crossnav.") and hasattr(source, "predict")
    return source if is_ours and not wrappers else Adapted(source, name, wrappers)


def policy_name(source: Any) -> str:
    """What messages and tables call a policy."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return source.name if isinstance(source, Adapted) else getattr(source, "__name__", type(source).__name__)


def recorded_name(source: Any) -> str:
    """What a stored file calls a source: text as it is, and an object as "<Name>", which nothing can load."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"<{policy_name(source)}>"


def is_built_in(name: str) -> bool:
    """Whether a name is that of one of crossnav's own policies, so that loading it runs no user's code."""
    return bool(re.fullmatch(rf"{'|'.join(BUILT_IN)}|teacher:\d+", name.lower()))


def action_mode_of(policy: Policy) -> str:
    """The environment's `action_mode` that a loaded policy needs."""
    return "primitive" if isinstance(policy.action_space, gym.spaces.Discrete) else "twist"


def _find(source: str | os.PathLike) -> Any:
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises on an unknown user)
    head, _, tail = name.rpartition(":")
    if isinstance(source, str) and name.lower() in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name.lower()])
    if name and os.path.exists(path):  # noqa: PTH110 (Path's own raises on a long name)
        return _from_file(path)
    if head.lower() == "teacher" and not tail.isidentifier():
        if not tail.isdecimal():
            raise CrossnavError(f"policy '{name}' has no whole budget; write it as teacher:100.")
        return pkgutil.resolve_name(BUILT_IN["teacher"])(int(tail))
    if names_attribute(name):
        return import_attribute(name, "policy")
    raise CrossnavError(
        f"policy '{name}' is not a file or a name; use {', '.join(BUILT_IN)}, teacher:N, a run's folder, "
        "an ONNX file or module:attribute."
    )


def _from_file(path: Path) -> Any:
    if path.is_dir():
        path = path / "policy.onnx"
        if not path.is_file():
            raise CrossnavError(f"{path.parent} holds no policy.onnx; give a finished run, or export it.")
    if not path.is_file():
        raise CrossnavError(f"{path} is not a file; check the path.")
    with path.open("rb") as file:
        is_pickle = file.read(2).startswith(_PICKLE_STARTS)
    if is_pickle or path.suffix.lower() in _PICKLE_SUFFIXES:
        raise CrossnavError(
            f"{path} is a pickle, which can run code as it loads; load it in a module of your own "
            "(model = PPO.load(...)) and give that as module:model, or pass the object."
        )
    if path.suffix.lower() == ".py":
        raise CrossnavError(f"policy '{path}' names no attribute; write it as {path}:attribute.")
    from crossnav.policies.foreign_onnx import open_onnx

    return open_onnx(path)


def _is_factory(source: Any) -> bool:
    """A function whose first parameter needs no value takes no observation."""
    if hasattr(source, "predict") or not callable(source) or inspect.isbuiltin(source):
        return False
    first = next(iter(inspect.signature(source).parameters.values()), None)
    return first is None or first.default is not first.empty or first.kind is first.VAR_KEYWORD
