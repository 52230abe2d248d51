"""`crossnav replay`: a policy on a recorded bag."""

import itertools
from pathlib import Path

import tyro

from crossnav.deploy.navigator import Navigator
from crossnav.deploy.replay.bags import open_bag
from crossnav.deploy.replay.playback import Playback
from crossnav.deploy.replay.runner import FILES, replay
from crossnav.deploy.ros.sensing import Placement
from crossnav.errors import require_number
from crossnav.outputs import require_new
from crossnav.policies.loading import policy_name
from crossnav.robot.descriptor import Descriptor
from crossnav.safety.shield import DEFAULT_DELAY


def run(
    bag: tyro.conf.Positional[Path],
    robot: str,
    out: Path | None = None,
    policy: str | None = None,
    scan: str | None = None,
    odom: str | None = None,
    goal: tuple[float, float] | None = None,
    shield: bool = True,
    delay: float = DEFAULT_DELAY,
    placement: tyro.conf.OmitArgPrefixes[Placement] = Placement(),  # noqa: B008 (It is frozen.)
) -> None:
    """Write the command for each scan of a recording, how long it took, and an animation.

    Args:
        bag: A ROS 1 .bag, or a ROS 2 bag's folder, .db3 or .mcap file.
        robot: A preset, a descriptor file, Nav2 or move_base parameters, or a URDF.
        out: The folder to write to. Default: a new one named after the bag.
        policy: "student", "teacher", a run's folder or an ONNX file. Default: the student, or the teacher
            for a body that the student does not cover.
        scan: The LaserScan or PointCloud2 topic, where there are several.
        odom: The Odometry topic, where there are several.
        goal: x and y from the robot's first pose. Default: 3 m along its track, or else into open space.
        shield: Put the safety shield around the policy.
        delay: The longest that a command may take to reach the base, in seconds.
    """
    for number in goal or ():
        require_number("--goal", number)
    out = _new_folder(bag) if out is None else out.expanduser()
    require_new(*(out / name for name in FILES))
    with open_bag(bag) as recording:
        playback = Playback(recording, Descriptor.load(robot), scan, odom, goal, placement)
        navigator = Navigator(robot, policy, shield=shield, delay=delay)
        policy = policy or policy_name(navigator.policy).lower()
        summary = replay(navigator, playback, out, {"bag": str(bag), "policy": policy, "shield": shield})
    statuses = ", ".join(f"{count} {status}" for status, count in summary["statuses"].items())
    print(f"scans:   {summary['scans']} on {playback.scan_topic}")
    print(f"policy:  {policy}")
    for name, note in playback.notes.items():
        print(f"{name + ':':<8} {note}")
    print(f"status:  {statuses}; the shield stepped in on {summary['interventions']}")
    for fault, count in summary["faults"].items():
        print(f"unused:  {count}, because {fault}")
    print("latency: " + ", ".join(f"{name} {value:.0f} us" for name, value in summary["latency_us"].items()))
    print(f"Wrote {', '.join(FILES)} in {out}.")


def _new_folder(bag: Path) -> Path:
    name = f"{bag.resolve().stem}-replay"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(folder for folder in map(Path, names) if not folder.exists())
