"""What makes two evaluations the same one, so that a resumed one never mixes results."""

import hashlib
import inspect
import json
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.evaluation.conditions import Condition, is_typed
from crossnav.evaluation.rollout import unshielded
from crossnav.outputs import require_same
from crossnav.policies.adapters import Adapted
from crossnav.policies.card import SHIPPED
from crossnav.policies.loading import BUILT_IN, policy_name
from crossnav.robot.descriptor import Descriptor


def describe_plan(
    groups: Mapping[str, Mapping[str, Any]],
    conditions: list[Condition],
    teachers: Sequence[Any],
    wrappers: Sequence[Any],
    **flags: bool,
) -> dict[str, Any]:
    """All that decides an evaluation's episodes, as JSON holds it: its arguments, and checksums."""
    scenes, robots = {one.scene: one for one in conditions}, {one.robot: one for one in conditions}
    named = {None if one is None else policy_name(one): one for one in teachers}
    arguments = {
        "policies": [[name, *group] for name, group in groups.items()],
        "robots": list(robots),
        "scenes": list(scenes),
        "settings": list({repr(one.chosen): one.chosen for one in conditions}.values()),
        "seeds": [_seeds_text(one.seeds) for one in scenes.values()],
        **{name: bool(flag) for name, flag in flags.items()},
        "teacher": next(iter(named)) if len(named) == 1 else list(named),
    }
    contents = {
        "the teacher": b"".join(map(_code, named.values())),
        **{f"policy '{run}'": _code(source) for group in groups.values() for run, source in group.items()},
        **{f"robot '{name}'": _code(one.settings.descriptor) for name, one in robots.items()},
        **{f"scene '{name}'": _geometry(one.settings.scene) for name, one in scenes.items()},
    }
    if wrappers:
        arguments["wrappers"] = list(map(policy_name, wrappers))
        contents["a wrapper"] = b"".join(map(_code, wrappers))
    checksums = {name: hashlib.sha256(content).hexdigest()[:16] for name, content in contents.items()}
    return json.loads(json.dumps({"arguments": arguments, "checksums": checksums}))


def require_plan(folder: Path, begun: dict[str, Any], plan: dict[str, Any]) -> None:
    """Refuse to mix the episodes of two different evaluations."""
    require_same(folder, {"wrappers": None} | begun["arguments"], plan["arguments"])
    for name, checksum in begun["checksums"].items():
        if checksum != plan["checksums"].get(name):
            raise CrossnavError(
                f"{name} has changed since {folder} was begun; restore it, or give a new --out."
            )


def _seeds_text(seeds: Sequence[int]) -> str:
    is_run = list(seeds) == list(range(seeds[0], seeds[0] + len(seeds)))
    return f"{seeds[0]} to {seeds[-1]}" if is_run else " ".join(map(str, seeds))


def _code(source: Any) -> bytes:
    """The file behind a name, or an object's source text and weights. Nothing is imported."""
    source = unshielded(source)
    source = source.source if isinstance(source, Adapted) else source
    if isinstance(source, Descriptor):
        return json.dumps(source.to_dict()).encode()
    if type(source).__module__ == BUILT_IN["student"].partition(":")[0]:
        return pickle.dumps(source)
    if is_typed(source):
        source = SHIPPED if str(source).lower() == "student" else source
        name = os.path.expanduser(source)  # noqa: PTH111 (Path's own raises on an unknown user)
        module = os.fspath(name).rpartition(":")[0]
        files = [Path(name), Path(name, "policy.onnx"), Path(module)] * (name not in BUILT_IN)
        for folder in [".", *sys.path] if module else ():
            stem = Path(folder, *module.split("."))
            files += [Path(f"{stem}.py"), stem / "__init__.py"]
        return next((file.read_bytes() for file in files if os.path.isfile(file)), b"")  # noqa: PTH113
    content = b""
    with suppress(OSError, TypeError):
        is_code = inspect.isroutine(source) or inspect.isclass(source)
        content = inspect.getsource(source if is_code else type(source)).encode()
    torch, network = sys.modules.get("torch"), getattr(source, "policy", source)
    if torch and isinstance(network, torch.nn.Module):
        content += b"".join(
            weight.detach().float().cpu().numpy().tobytes() for weight in network.parameters()
        )
    return content


def _geometry(scene: Any) -> bytes:
    """Of a map, a single world, a user's generator or a mix of those. Others are known by their names."""
    if scene.generator:
        return _code(scene.name) + _code(scene.generator.function)
    if scene.parts:
        worlds = {part: part.world(0) for part in scene.parts if part.size == 1}
        # The episodes of a suite file share their maps, each of which is read through once.
        keys = [id(worlds[part].floorplan or part) if part in worlds else id(part) for part in scene.parts]
        distinct = dict(zip(keys, scene.parts, strict=True))
        digests = {key: hashlib.sha256(_geometry(part)).digest() for key, part in distinct.items()}
        return repr(([world.protocol for world in worlds.values()], [digests[key] for key in keys])).encode()
    if scene.size != 1:
        return b""
    world = scene.world(0)
    blocked, *placement = world.floorplan or [np.empty(0)]
    return (
        repr((world.boxes.tolist(), world.posts.tolist(), world.people, placement)).encode()
        + blocked.tobytes()
    )
