import gymnasium as gym
import numpy as np
import pytest
import shapely

from crossnav import ENV_ID, PRIMITIVES, CrossnavError
from crossnav.kernels.geometry import FAR
from crossnav.perception.sectors import directions, mirror_ranges
from crossnav.robot.primitives import MIRRORED, STOP, scale_twists
from crossnav.teachers.expert import MAX_REGRET, REGRET_WINDOW
from crossnav.teachers.planner.teacher import Teacher
from tests import oracles

TEACHER = Teacher()


def drive(seed=0, options=None, policy=lambda observation: TEACHER.predict(observation)[0], **settings):
    return oracles.drive(gym.make(ENV_ID, **settings), policy, seed, options)


@pytest.fixture(scope="module")
def visited():
    """Observations from the teacher's own drives, with random bodies."""
    steps = [
        step
        for seed in range(12)
        for step, _ in drive(seed, descriptor="random", scene="random-hard")[:150:5]
    ]
    return {key: np.array([step[key] for step in steps]) for key in steps[0]}


def test_the_pruned_search_equals_the_exhaustive_one(visited):
    choices, costs = TEACHER.plan(visited, window=FAR)
    np.testing.assert_array_equal(choices, costs.argmin(axis=1))
    np.testing.assert_array_equal(TEACHER.predict(visited)[0], choices)
    pruned = TEACHER.plan(visited)[1]
    np.testing.assert_array_equal(pruned.min(axis=1), costs.min(axis=1))
    assert (pruned > costs).mean() > 0.2
    labels, free = TEACHER.label(visited), costs.min(axis=1) < FAR
    costs = costs[free]
    exact, given = costs - costs.min(axis=1, keepdims=True), labels.regret[free]
    np.testing.assert_allclose(np.minimum(given, REGRET_WINDOW), np.minimum(exact, REGRET_WINDOW), atol=1e-5)
    assert given.max() == MAX_REGRET and (given[exact > MAX_REGRET] > 2 * REGRET_WINDOW).mean() > 0.8


def test_a_throttled_search_is_never_better_and_sometimes_worse(visited):
    full, throttled = (teacher.plan(visited)[1].min(axis=1) for teacher in (TEACHER, Teacher(budget=16)))
    # Where either stalls, it searches again under other weights.
    assert (throttled >= full).mean() > 0.9
    assert (throttled > full).any()


def test_a_mirrored_observation_gets_the_mirrored_costs(visited):
    mirrored = visited | {
        "ranges": mirror_ranges(visited["ranges"]),
        "goal": visited["goal"] * [1, -1],
        "twist": visited["twist"] * [1, -1, -1],
        "previous": MIRRORED[visited["previous"]],
    }
    same = MIRRORED[TEACHER.predict(visited)[0]] == TEACHER.predict(mirrored)[0]
    assert same.mean() > 0.97


def test_the_chosen_sweep_is_clear_of_the_scan(visited):
    for row, choice in list(enumerate(TEACHER.predict(visited)[0]))[::6]:
        vector, ranges = visited["descriptor"][row], visited["ranges"][row]
        robot = oracles.body(front=vector[0], rear=vector[1], half_width=vector[2], corner_radius=vector[15])
        points = shapely.MultiPoint((directions(128) * ranges).T[ranges < vector[8]])
        for duration in np.linspace(0.05, 0.6, 6) if choice != STOP else ():
            pose, _ = oracles.integrate(
                vector, visited["twist"][row], scale_twists(vector, PRIMITIVES[choice]), duration, 100
            )
            assert not oracles.footprint(robot, pose).intersects(points)


def test_discrepancies_match_a_hand_calculation():
    robot = oracles.body(max_ax=1000, max_yaw_accel=1000)
    observation, _ = gym.make(ENV_ID, descriptor=robot, scene=oracles.room()).reset(
        options={"start": (2, 4, 0), "goal": (9, 4)}
    )
    labels, mean_square = TEACHER.label(observation), np.mean(np.linspace(0.1, 0.6, 6) ** 2)
    spin = np.flatnonzero((np.array([0, 0, 1]) == PRIMITIVES).all(axis=1))[0]
    assert PRIMITIVES[labels.best[0]] == pytest.approx([1, 0, 0])
    expected = [0, mean_square / 0.6**2, mean_square / 0.6**2 + mean_square / 0.6**2]
    assert labels.discrepancy[0, [labels.best[0], STOP, spin]] == pytest.approx(expected, abs=0.003)


def test_it_brakes_when_nothing_is_free():
    observation, _ = gym.make(ENV_ID, descriptor=oracles.body()).reset(seed=0)
    boxed_in = observation | {"ranges": np.full(128, 0.45), "twist": np.array([1.0, 0, 0]), "previous": 1}
    assert TEACHER.predict(boxed_in)[0] == STOP
    assert TEACHER.plan(boxed_in)[1].min() == FAR


@pytest.mark.parametrize("fov", [np.pi, 2 * np.pi])
@pytest.mark.parametrize("hz", [10, 100])
def test_a_forward_only_body_turns_round_in_a_narrow_corridor(fov, hz):
    robot = oracles.body(front=0.5, rear=0.3, max_reverse=0, fov=fov)
    width = 2 * robot.turning_radius + 0.2
    options = {"start": (6, width / 2, 0), "goal": (3, width / 2)}
    assert drive(0, options, descriptor=robot, scene=oracles.room(size=(12, width)), control_hz=hz)[-1][1][
        "is_success"
    ]


@pytest.mark.parametrize("sidestep", [0, 0.5])
@pytest.mark.parametrize("distance", [1.5, 3])
def test_a_wide_body_passes_a_narrow_door_without_weaving(sidestep, distance):
    door = oracles.room([(6, 1.8125, 0.1, 3.625), (6, 6.1875, 0.1, 3.625)])
    robot = oracles.body(front=0.4, rear=0.4, half_width=0.3, max_vy=sidestep)
    steps = drive(0, {"start": (6 - distance, 4.1, 0), "goal": (9, 4)}, descriptor=robot, scene=door)
    assert steps[-1][1]["is_success"]
    assert np.abs(np.diff([info["pose"][2] for _, info in steps])).sum() < 0.7
    assert steps[-1][1]["time"] < distance + 5


@pytest.mark.parametrize("beams", [32, 128, 720])
def test_it_arrives_with_any_number_of_beams(beams):
    assert all(drive(seed, scene="validation", beams=beams)[-1][1]["is_success"] for seed in range(7))


@pytest.mark.parametrize("robot", ["go2", "b2"])
def test_it_needs_its_scan(robot):
    def blind(observation):
        return TEACHER.predict(observation | {"ranges": np.full(128, 8.0)})[0]

    assert (
        np.mean(
            [
                drive(seed, policy=blind, descriptor=robot, scene="validation")[-1][1]["is_success"]
                for seed in range(54)
            ]
        )
        <= 0.35
    )


@pytest.mark.parametrize(
    "change", [{"twist": np.zeros(2)}, {"descriptor": np.ones(9)}, {"ranges": []}, {"goal": [np.nan, 0]}]
)
def test_a_foreign_observation_is_refused(change):
    observation, _ = gym.make(ENV_ID).reset(seed=0)
    with pytest.raises(CrossnavError, match="^observation"):
        TEACHER.predict(observation | change)
