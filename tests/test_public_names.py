import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import crossnav

RELEASED = {
    "crossnav": "ENV_ID PRIMITIVES CrossnavError Cloud Descriptor Navigator Scan "
    "evaluate load_policy read_results",
    "crossnav.algorithms.config": "Architecture Config",
    "crossnav.algorithms.distill": "distill",
    "crossnav.deploy.replay": "read_replay",
    "crossnav.deploy.simulated_robot": "Simulation",
    "crossnav.envs.physics.survey": "random_commands walk with_swept_envelope",
    "crossnav.envs.sb3": "NavigationVecEnv",
    "crossnav.evaluation.workers": "open_workers",
    "crossnav.policies.export": "to_onnx",
    "crossnav.policies.features": "encode new_features",
    "crossnav.policies.film": "FiLMPolicy",
    "crossnav.policies.shielded": "Shielded",
    "crossnav.robot.fitting": "fit_dynamics",
    "crossnav.worlds.barn": "score",
}
"""All that the README, the docs and the examples of 0.1.0 showed. Never take a name off this list."""


@pytest.mark.parametrize("module", RELEASED)
def test_every_released_import_path_works(module):
    for name in RELEASED[module].split():
        assert pkgutil.resolve_name(f"{module}:{name}") is not None


def test_dir_lists_the_public_names():
    assert {*RELEASED["crossnav"].split(), "__version__"} <= set(dir(crossnav))
    assert all(hasattr(crossnav, name) for name in dir(crossnav))


def test_type_checkers_are_shown_the_objects_that_programs_get():
    nodes = ast.walk(ast.parse(Path(crossnav.__file__).read_text()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "crossnav" in node.module]
    shown = {name.asname: f"{node.module}:{name.name}" for node in imports for name in node.names}
    assert shown.keys() == set(crossnav.__all__) - {"ENV_ID"}
    for name, path in shown.items():
        assert getattr(crossnav, name) is pkgutil.resolve_name(path)


def test_importing_the_package_loads_nothing_heavy():
    program = "import crossnav, sys; dir(crossnav); print(*{'numba', 'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
