"""One small distilled local planner for every robot body, and a Gymnasium benchmark."""

import importlib
import os
from typing import TYPE_CHECKING

import gymnasium

from crossnav.errors import CrossnavError as CrossnavError

# Importing onnxruntime otherwise starts a thread that reports to Microsoft, and rules out a fork.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
ENV_ID = "CrossEmbodimentNav-v0"

if TYPE_CHECKING:
    from crossnav.deploy.navigator import Navigator as Navigator
    from crossnav.envs.truth import with_truth as with_truth
    from crossnav.evaluation.comparison import evaluate as evaluate
    from crossnav.evaluation.results import read_results as read_results
    from crossnav.perception.scans import Cloud as Cloud
    from crossnav.perception.scans import Scan as Scan
    from crossnav.policies.loading import load_policy as load_policy
    from crossnav.robot.descriptor import Descriptor as Descriptor
    from crossnav.robot.primitives import PRIMITIVES as PRIMITIVES
    from crossnav.worlds.custom import build_world as build_world
else:
    # Each loads on first use, so that importing the package costs little.
    _HOMES = {
        "Navigator": "crossnav.deploy.navigator",
        "with_truth": "crossnav.envs.truth",
        "evaluate": "crossnav.evaluation.comparison",
        "read_results": "crossnav.evaluation.results",
        "Cloud": "crossnav.perception.scans",
        "Scan": "crossnav.perception.scans",
        "load_policy": "crossnav.policies.loading",
        "Descriptor": "crossnav.robot.descriptor",
        "PRIMITIVES": "crossnav.robot.primitives",
        "build_world": "crossnav.worlds.custom",
    }
    __all__ = ["ENV_ID", "CrossnavError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crossnav' has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


gymnasium.register(
    ENV_ID,
    entry_point="crossnav.envs.navigation:NavigationEnv",
    # Gymnasium 0.29 has another vector API, and wraps single environments instead.
    vector_entry_point=None if gymnasium.__version__ < "1" else "crossnav.envs.vector:NavigationVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
