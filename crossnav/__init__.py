"""One small distilled local planner for every robot body, and a Gymnasium benchmark."""

import importlib
from typing import Any

import gymnasium

from crossnav.errors import CrossnavError

ENV_ID = "CrossEmbodimentNav-v0"

# Each loads on first use, so that importing the package costs little.
_HOMES = {
    "Descriptor": "crossnav.robot.descriptor",
    "PRIMITIVES": "crossnav.robot.primitives",
    "evaluate": "crossnav.evaluation.comparison",
    "read_results": "crossnav.evaluation.results",
    "load_policy": "crossnav.policies.loading",
    "Navigator": "crossnav.deploy.navigator",
    "Scan": "crossnav.perception.scans",
    "Cloud": "crossnav.perception.scans",
}

__all__ = ["ENV_ID", "CrossnavError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossnav' has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module(_HOMES[name]), name))


gymnasium.register(
    ENV_ID,
    entry_point="crossnav.envs.navigation:NavigationEnv",
    # Gymnasium 0.29 has another vector API, and wraps single environments instead.
    vector_entry_point=None if gymnasium.__version__ < "1" else "crossnav.envs.vector:NavigationVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
