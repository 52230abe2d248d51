"""`crossnav robot`: a descriptor from a robot's own files."""

import json
from pathlib import Path

import tyro

from crossnav.errors import CrossnavError
from crossnav.outputs import require_new
from crossnav.robot.body import FIELDS
from crossnav.robot.descriptor import CAPS, RAMP_TIME, Descriptor, locate, read_robot
from crossnav.robot.fields import ASSUMED, Readings


def run(
    files: tyro.conf.Positional[list[str]],
    out: Path | None = None,
    lidar: str | None = None,
    joints: dict[str, float] | None = None,
) -> None:
    """Print a robot's descriptor, with where each value came from and which were assumed.

    Args:
        files: Nav2 or move_base parameters (files, or their folder), a URDF, a preset, or a file of
            descriptor fields that override the rest.
        out: Also save the descriptor to this new YAML or JSON file.
        lidar: The URDF link of the lidar, if it is not the one found.
        joints: The URDF's stance, as pairs of a part of a joint's name and its position: thigh 0.9 calf -1.8.
    """
    if not files:
        raise CrossnavError("no file is given; name Nav2 or move_base parameters, a URDF or a preset.")
    descriptor, readings = read_robot([locate(file) for file in files], lidar, joints)
    text = _annotated(descriptor, readings)
    if out is not None:
        require_new(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        descriptor.save(out) if out.suffix.lower() == ".json" else out.write_text(text)
    print(text, end="")


def _annotated(descriptor: Descriptor, readings: Readings) -> str:
    """YAML that `Descriptor.load` reads, with each value's source as a comment."""
    declared = descriptor.to_dict()
    lines = [f"version: {declared['version']}"]
    for field in [*FIELDS, *declared.keys() & {"footprint"}]:
        value = declared.get(field, getattr(descriptor, field))
        source = readings[field].source if field in readings else ASSUMED
        if value is None:
            source += ": as max_vx" if field == "max_reverse" else f": rest to the limit in {RAMP_TIME:g} s"
        elif value == ASSUMED:
            source = f"{ASSUMED}: give the lidar's pose (0 faces forward), unless tf or each scan does"
        elif field in CAPS and value > CAPS[field]:
            source += f", {'used to' if field == 'max_range' else 'driven at'} {CAPS[field]:g} at most"
        # Escaped, so that no file's or link's name can end the comment.
        comment = source.encode("unicode_escape").decode()
        lines.append(f"{f'{field}: {json.dumps(value)}':<24} # {comment}")
    return "\n".join(lines) + "\n"
