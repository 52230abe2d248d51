"""Run episodes, and measure each."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from crossnav.envs.backends import make_simulator
from crossnav.envs.drawing import velocity_arrows
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.truth import is_privileged, observations_for
from crossnav.evaluation.rollout import Rollout, kept_random_state, takes_batches
from crossnav.evaluation.shortest_path import shortest_length
from crossnav.policies.labeller import Labeller, labels_from_commands
from crossnav.policies.views.wrappers import Wrapper
from crossnav.robot.primitives import PRIMITIVES
from crossnav.worlds import barn

NEAR_PERSON = 0.5
_PATH_POINTS = 160


@dataclass
class Measures:
    """What one episode came to.

    Attributes:
        outcome: "success", "collision", "timeout", the policy's "error", or "unfit": with no route for the
            body, so that it counts for nothing.
        world: The name of the scene's world that it ran in.
        time, distance: Seconds taken and metres driven.
        route_length: The planned route's length, up to the distance that counts as arrival.
        spl: Success, times `shortest_length` over the longer of that and the distance.
        clearance: The least distance between the body and an obstacle, after any step.
        smoothness: The mean change of the twist a second, in shares of the body's limits.
        agreed: The steps on which the choice was the teacher's; None if the teacher was not asked.
        switches, switches_agreed: The steps on which the teacher left the previous primitive.
        interventions: The steps on which the shield changed the command; None without one.
        path: A failure's poses (x, y, yaw), thinned.
        family: The kind of world.
        shortest_length: Of any path to the goal's tolerance; see `shortest_path.py`.
        drove_into, struck: Whether the body moved into what it touched, or a person walked into it.
        near_people: Seconds with a person within NEAR_PERSON of the body; None where there are no people.
        privileged: Whether the policy was given the true state.
        people, velocities: At a failure's end, (x, y, radius) of each person within the lidar's range, and
            (x, y, vx, vy) of each return that the observation took to move; in the map's frame.
    """

    seed: int
    outcome: str
    world: str = ""
    steps: int = 0
    time: float = 0.0
    distance: float = 0.0
    route_length: float = 0.0
    spl: float = 0.0
    clearance: float | None = None
    smoothness: float | None = None
    agreed: int | None = None
    switches: int | None = None
    switches_agreed: int | None = None
    interventions: int | None = None
    barn_score: float | None = None
    message: str = ""
    path: list[list[float]] = field(default_factory=list)
    family: str = ""
    shortest_length: float | None = None
    drove_into: bool | None = None
    struck: bool | None = None
    near_people: float | None = None
    privileged: bool = False
    people: list[list[float]] = field(default_factory=list)
    velocities: list[list[float]] = field(default_factory=list)


class _Frame(NamedTuple):
    """Every environment after one step. `wanted` is the teacher's choice for that step."""

    reports: np.ndarray
    twists: np.ndarray
    chosen: np.ndarray
    wanted: np.ndarray


def run_episodes(
    policy: Any,
    settings: Settings,
    seeds: Sequence[int],
    teacher: Any = None,
    shield: bool = False,
    deterministic: bool = True,
    wrappers: Sequence[Wrapper] = (),
) -> tuple[list[Measures], np.ndarray]:
    """Each seed's measures, and the seconds that single decisions took.

    Args:
        policy: A loaded policy, whose action mode `settings` has.
        teacher: What parity is measured against: a Labeller, or what one takes.
        wrappers: The policy's sensor model.
    """
    teacher = teacher if teacher is None or isinstance(teacher, Labeller) else Labeller(teacher)
    is_batched = takes_batches(policy, deterministic, wrappers) and (teacher is None or teacher.batched)
    width = len(seeds) if is_batched else 1
    measures, latencies = [], []
    with closing(make_simulator(settings, width)) as simulator, kept_random_state():
        for first in range(0, len(seeds), width):
            batch = seeds[first : first + width]
            if teacher is not None:
                teacher.begin(batch[0])
            rollout = Rollout(simulator, policy, batch, shield, deterministic, wrappers=wrappers)
            log = _drive(rollout, teacher)
            measures += [_measure(rollout, log, row, seed, teacher) for row, seed in enumerate(batch)]
            latencies += [seconds for row in rollout.latencies for seconds in row]
    return measures, np.array(latencies, np.float32)


def _drive(rollout: Rollout, teacher: Labeller | None) -> _Frame:
    """The frames from the reset on, stacked as (steps + 1, environments)."""
    simulator, wanted = rollout.simulator, np.zeros(rollout.simulator.count, np.int64)
    frames, judged = [], None
    while True:
        batch = simulator.batch
        twists, previous = batch.observed.twists.copy(), batch.observed.previous.copy()
        if judged is not None:
            previous[judged[0]] = judged[1]
        frames.append((batch.reports.tobytes(), twists, previous, wanted.copy()))
        if not len(rows := rollout.rows):
            break
        if teacher is not None:
            clean = observations_for(teacher, simulator, rows, clean=True)
            wanted[rows] = teacher.best(clean, rows)
        rollout.step()
        if teacher is not None and teacher.needs_every_step:
            # Its commands became primitives by their poses, so the policy's must too.
            actions = rollout.actions[rows]
            judged = (
                rows,
                labels_from_commands(clean, actions if actions.ndim > 1 else PRIMITIVES[actions]).best,
            )
    reports, *others = zip(*frames, strict=True)
    # Joined as bytes, because stacking compares the fields of every record array.
    joined = np.frombuffer(b"".join(reports), batch.reports.dtype).reshape(len(frames), -1)
    return _Frame(joined, *map(np.array, others))


def _measure(rollout: Rollout, log: _Frame, row: int, seed: int, teacher: Any) -> Measures:
    if row in rollout.unfit:
        return Measures(seed, "unfit", message=rollout.unfit[row])
    simulator = rollout.simulator
    episode, steps = simulator.episodes[row], int(simulator.batch.states["steps"][row])
    reports, twists, chosen, wanted = (column[: steps + 1, row] for column in log)
    last, poses = reports[-1], np.stack([reports["x"], reports["y"], reports["yaw"]], axis=1)
    success, length = bool(last["is_success"]), max(float(episode.task.length) - episode.tolerance, 1e-3)
    distance = float(np.hypot(*np.diff(poses[:, :2], axis=0).T).sum())
    shortest = shortest_length(episode)
    measures = Measures(
        seed,
        rollout.outcome(row),
        episode.world.name,
        steps,
        time=round(float(last["time"]), 6),
        distance=distance,
        route_length=length,
        spl=min((shortest or 0.0) / distance, 1.0) if success and distance else float(success),
        clearance=float(reports["clearance"].min()),
        interventions=int(rollout.interventions[row]) if rollout.is_shielded else None,
        message=rollout.errors.get(row, ""),
        family=episode.world.family,
        shortest_length=shortest,
        drove_into=bool(last["drove_into"]),
        struck=bool(last["collided"] and not last["drove_into"]),
        privileged=is_privileged(rollout.policy),
    )
    if simulator.scene.moves or np.isfinite(reports["person_clearance"]).any():
        near = int((reports["person_clearance"][1:] <= NEAR_PERSON).sum())
        measures.near_people = near / simulator.settings.control_hz
    if steps:
        limits = [max(float(episode.body[name]), 1e-3) for name in ("max_vx", "max_vy", "max_yaw_rate")]
        changes = np.linalg.norm(np.diff(twists, axis=0) / limits, axis=1)
        measures.smoothness = float(changes.mean() * simulator.settings.control_hz)
    if teacher is not None:
        agrees, switches = chosen[1:] == wanted[1:], wanted[1:] != chosen[:-1]
        measures.agreed, measures.switches = int(agrees.sum()), int(switches.sum())
        measures.switches_agreed = int((agrees & switches).sum())
    if (protocol := episode.world.protocol) and protocol.optimal_time:
        measures.barn_score = barn.score(success, measures.time, protocol.optimal_time)
    if not success:
        _record_failure(measures, simulator, row, poses)
    return measures


def _record_failure(measures: Measures, simulator: Simulator, row: int, poses: np.ndarray) -> None:
    """What a report draws."""
    kept = np.unique(np.linspace(0, measures.steps, _PATH_POINTS).round().astype(int))
    measures.path = [pose for pose, _ in itertools.groupby(poses[kept].round(3).tolist())]
    centres, radii, _ = simulator.people(row)
    is_near = np.hypot(*(centres - poses[-1, :2]).T) < simulator.episodes[row].body["max_range"]
    measures.people = np.c_[centres, radii][is_near].round(2).tolist()
    tails, tips = velocity_arrows(simulator.observations(row), poses[-1]).swapaxes(0, 1)
    measures.velocities = np.c_[tails, tips - tails].round(2).tolist()
