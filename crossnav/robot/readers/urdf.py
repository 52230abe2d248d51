"""The envelope, the height and the lidar of a URDF."""

import io
import logging
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError, missing_extra, require_choice
from crossnav.files import parse_number, read_bytes
from crossnav.robot.fields import Reading, Readings
from crossnav.robot.readers.footprints import envelope_around, footprint_of

try:
    import trimesh
    import yourdfpy
    from lxml import etree
except ImportError as error:
    raise missing_extra("reading a URDF needs yourdfpy", "ros") from error

MAX_URDF_BYTES = 8 * 1024 * 1024
USEFUL_RANGE = 30.0
"""A lidar that reaches further is described as reaching this far."""

_LIDAR_NAME = re.compile(r"lidar|laser|scan|velodyne|livox|hokuyo|ouster|mid_?360|^radar$", re.IGNORECASE)
_NOT_LIDAR_NAME = re.compile(r"camera|rgbd|optical|imu|mount|cage|bracket|tilt", re.IGNORECASE)
_LEAST_VIEW = 1.0
"""Simulated ray sensors narrower than this are cliff and range sensors."""

logging.getLogger("yourdfpy").addHandler(logging.NullHandler())


def read_urdf(path: Path, lidar: str | None, joints: Mapping[str, float]) -> Readings:
    """Measure a URDF.

    Args:
        lidar: The lidar's link; None to look for it.
        joints: Positions for the joints whose names contain each key.
    """
    document = _parse(path)
    simulated = _simulated_lidars(document)
    try:
        document[:] = document.xpath("link | joint")
        model = yourdfpy.URDF.load(io.BytesIO(etree.tostring(document)), load_meshes=False)
        stance = _set_joints(model, joints)
        base = next(
            name for name in ("base_footprint", "base_link", model.base_link) if name in model.link_map
        )
        poses = {name: model.get_transform(name, base) for name in model.link_map}
        points = _points(path, model, poses)
    except CrossnavError:
        raise
    except (ValueError, KeyError, IndexError, AttributeError, TypeError, AssertionError) as error:
        raise CrossnavError(f"{path} is not a valid URDF ({error!r}); check it with check_urdf.") from error

    ground = min(float(points[:, 2].min()), 0.0 if base == "base_footprint" else math.inf)
    source = f"{path.name}: its shapes around {base}{stance}"
    readings = envelope_around(points[:, :2], source) | footprint_of(points[:, :2], source, in_order=False)
    readings["height"] = Reading(round(float(points[:, 2].max()) - ground, 4), source)

    candidates = [name for name in simulated if name in poses] or _links_named_as_lidars(model)
    if lidar is not None:
        require_choice("--lidar", lidar, poses)
    if link := lidar or next(iter(candidates), None):
        others = [name for name in candidates if name != link and not lidar]
        source = f"{path.name}: link {link}" + (f" (or --lidar {', '.join(others)})" if others else "")
        readings |= _lidar_pose(poses[link], ground, source)
        for field, value in simulated.get(link, {}).items():
            readings[field] = Reading(value, f"{path.name}: the Gazebo sensor on {link}")
    return readings


def _parse(path: Path) -> Any:
    # ROS forgives undeclared XML prefixes, which Gazebo tags often have, but no other fault.
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
    document = etree.fromstring(read_bytes(path, MAX_URDF_BYTES).lstrip() or b" ", parser)
    for fault in parser.error_log.filter_from_fatals():
        raise CrossnavError(f"{path} is not valid XML ({fault.message}); mend line {fault.line}.")
    if document.xpath("//*[starts-with(name(), 'xacro:')] | (link | joint)//@*[contains(., '${')]"):
        raise CrossnavError(f"{path} is a xacro template; expand it first: xacro {path.name} > robot.urdf.")
    if document.tag != "robot" or document.find("link") is None:
        raise CrossnavError(f"{path} has no <robot> with links; give a URDF.")
    if len(roots := document.xpath("link[not(@name = ../joint/child/@link)]/@name")) != 1:
        raise CrossnavError(
            f"{path} is not a valid URDF, having {len(roots)} root links; join them in one tree."
        )
    return document


def _set_joints(model: Any, chosen: Mapping[str, float]) -> str:
    """Pose the model, and say how."""
    positions = _bent_knees(model)
    stance = "knees bent" if positions else "joints at zero"
    for part, position in chosen.items():
        names = [name for name in model.actuated_joint_names if part in name]
        if not names:
            raise CrossnavError(f"--joints '{part}' is in no moving joint's name; check the URDF's joints.")
        positions |= dict.fromkeys(names, parse_number(f"--joints {part}", position, -7, 7))
    model.update_cfg(positions)
    has_limbs = any(joint.type != "continuous" for joint in model.actuated_joints)
    return f", assumed with {stance} (see --joints)" if has_limbs and not chosen else ""


def _bent_knees(model: Any) -> dict[str, float]:
    """A joint that cannot reach zero is a knee: bend it to mid-range, and swing the hip half as far back."""
    leading_to = {joint.child: joint for joint in model.actuated_joints}
    positions = {}
    for knee in model.actuated_joints:
        low, high = (knee.limit.lower or 0.0, knee.limit.upper or 0.0) if knee.limit else (0.0, 0.0)
        if knee.type == "revolute" and (low > 0.1 or high < -0.1):
            positions[knee.name] = bend = (low + high) / 2
            if hip := leading_to.get(knee.parent):
                alignment = hip.axis @ model.get_transform(knee.child, hip.child)[:3, :3] @ knee.axis
                positions.setdefault(hip.name, -float(alignment) * bend / 2)
    return positions


def _points(path: Path, model: Any, poses: Mapping[str, np.ndarray]) -> np.ndarray:
    """The vertices of each link's collision shapes, or of its visual ones if it has none."""
    clouds = []
    for link in model.robot.links:
        for shape in link.collisions or link.visuals:
            pose = poses[link.name] @ (np.eye(4) if shape.origin is None else shape.origin)
            clouds.append(trimesh.transform_points(_vertices(path, shape.geometry), pose))
    if not clouds:
        raise CrossnavError(f"{path} has no collision or visual shapes; give a URDF with geometry.")
    return np.vstack(clouds).round(4)


def _vertices(path: Path, geometry: Any) -> np.ndarray:
    if geometry.box:
        return trimesh.creation.box(geometry.box.size).vertices
    if geometry.sphere:
        return trimesh.creation.icosphere(radius=geometry.sphere.radius).vertices
    if geometry.cylinder:
        return trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length, 128).vertices
    mesh_path = _find_mesh(path, geometry.mesh.filename)
    try:
        scene = trimesh.load_scene(mesh_path, skip_materials=True)
        vertices = (scene.convert_units("m") if scene.units else scene).to_mesh().vertices
        if not len(vertices):
            raise ValueError("no vertices")
    except Exception as error:  # Each mesh format's library has errors of its own.
        raise CrossnavError(f"the mesh {mesh_path} cannot be read; save it again as STL.") from error
    return vertices * (1.0 if geometry.mesh.scale is None else geometry.mesh.scale)


def _find_mesh(path: Path, address: str) -> Path:
    scheme, _, name = address.replace("\\", "/").rpartition("://")
    folders = list(path.absolute().parents)
    candidates = [folders[0] / name]
    if scheme in ("package", "model"):
        installed = [Path(prefix, "share") for prefix in os.getenv("AMENT_PREFIX_PATH", "").split(os.pathsep)]
        installed += map(Path, os.getenv("ROS_PACKAGE_PATH", "").split(os.pathsep))
        candidates = [folder / name for folder in folders + installed]
        # A checkout's folder need not have its package's name.
        candidates += [folder / name.partition("/")[2] for folder in folders]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise CrossnavError(f"{path}: the mesh {address} is not found; source the ROS workspace that holds it.")


def _simulated_lidars(document: Any) -> dict[str, dict[str, float]]:
    """The view and range of each link's Gazebo lidar, the widest first."""
    lidars = {}
    for sensor in document.xpath("gazebo[@reference]/*[ray or lidar]"):
        low, high, reach = (
            sensor.xpath(f"number((ray | lidar)/{name})")
            for name in ("scan/horizontal/min_angle", "scan/horizontal/max_angle", "range/max")
        )
        if high - low >= _LEAST_VIEW and reach > 0:
            # A descriptor's view is centred on the lidar's x axis.
            fov = 2 * min(-low, high) if low < 0 < high and high - low < 6.2 else min(high - low, 2 * math.pi)
            lidars[sensor.getparent().get("reference")] = {"fov": fov, "max_range": min(reach, USEFUL_RANGE)}
    return dict(sorted(lidars.items(), key=lambda lidar: -lidar[1]["fov"]))


def _links_named_as_lidars(model: Any) -> list[str]:
    """A scan's frame is the last link of its lidar's chain."""
    named = [name for name in model.link_map if _LIDAR_NAME.search(name) and not _NOT_LIDAR_NAME.search(name)]
    housings = {joint.parent for joint in model.robot.joints if joint.child in named}
    return [name for name in named if name not in housings]


def _lidar_pose(pose: np.ndarray, ground: float, source: str) -> Readings:
    x, y, z = pose[:3, 3]
    roll, pitch, yaw = trimesh.transformations.euler_from_matrix(pose, "sxyz")
    values = {"x": x, "y": y, "height": z - ground, "roll": roll, "pitch": pitch, "yaw": yaw}
    return {f"sensor_{name}": Reading(round(float(value), 5) + 0.0, source) for name, value in values.items()}
