import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import shapely

import crossnav
from crossnav import CrossnavError, build_world
from crossnav.envs.settings import Settings
from crossnav.worlds.scenes import load_scene

SUITE = Path(__file__).parents[1] / "stored" / "suite_v1"
GENERATOR = """
import crossnav
def orchard(rng):
    return crossnav.build_world((12, 8), posts=[(6, rng.uniform(2, 6), 0.2)], name="orchard")
"""


def orchard(rng):
    return build_world((12, 8), posts=[(6, rng.uniform(2, 6), 0.2)], name="orchard")


def episode_of(scene, seed):
    env = gym.make(crossnav.ENV_ID, scene=scene)
    env.reset(seed=seed)
    return env.unwrapped.episode


def test_a_built_world_has_the_ranges_of_its_shapes():
    box = shapely.affinity.rotate(shapely.box(5, 4.75, 7, 5.25), 0.5, use_radians=True)
    wall = shapely.LineString([(1, 1), (4, 2)]).buffer(0.15, cap_style="flat")
    border = shapely.box(-1, -1, 11, 8) - shapely.box(0.05, 0.05, 9.95, 6.95)
    solid = shapely.union_all([box, wall, border, shapely.Point(7, 2).buffer(0.4, 64)])
    boxes = [(6, 5, 2, 0.5, 0.5), (2, 4, 1, 1, 0, 1.0, 1.5)]  # A Go2 passes under the second.
    world = build_world(
        (10, 7), [(1, 1, 4, 2, 0.3)], boxes, np.array([[7, 2, 0.4]]), start=(4, 4), goal=(9, 3)
    )
    observation, info = gym.make(crossnav.ENV_ID, scene=world, beams=32).reset(seed=0)
    np.testing.assert_allclose(info["pose"], (4, 4, 0), atol=1e-5)
    for sector, measured in enumerate(observation["ranges"]):
        edges = -np.pi + 2 * np.pi / 32 * (sector + np.array([-0.5, 0.5]))
        wedge = shapely.Polygon([(4, 4), *(4 + 20 * np.c_[np.cos(edges), np.sin(edges)])])
        assert measured == pytest.approx((solid & wedge).distance(shapely.Point(4, 4)), abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": (5, -1)}, "size: width"),
        ({"size": 5}, r"size has 5; give \(length, width\)"),
        ({"posts": (1, 2, 0.3)}, r"posts has 1; give rows of \(x, y, radius\[, top\]\)"),
        ({"posts": [(1, np.nan, 0.3)]}, "posts: y is nan"),
        ({"boxes": [(1, 1, 0, 1)]}, "boxes: length"),
        ({"boxes": [(1, 1, 1, 1, 0, 2, 1)]}, "bottom"),
        ({"start": (1, 1)}, "give both"),
        ({"start": (1, 1), "goal": (9, 1)}, "goal's x"),
    ],
)
def test_bad_rows_are_named(arguments, message):
    with pytest.raises(CrossnavError, match=message):
        build_world(**{"size": (5, 5), **arguments})


def test_a_generator_follows_the_seed_as_a_function_and_by_name(tmp_path):
    (tmp_path / "c++").mkdir()
    (file := tmp_path / "c++" / "seeded_trees.py").write_text(GENERATOR)
    first, again, other = episode_of(orchard, 3), episode_of(f"{file}:orchard", 3), episode_of(orchard, 4)
    assert (first.world.posts.tolist(), first.start) == (again.world.posts.tolist(), again.start)
    assert first.world.posts["y"] != other.world.posts["y"]


def test_a_generator_travels_to_a_process_that_lacks_its_file(tmp_path):
    (file := tmp_path / "travelling_trees.py").write_text(GENERATOR)
    scene = load_scene(["doors", f"{file}:orchard"])
    packed = cloudpickle.dumps(Settings(scene=scene.bare()))
    file.unlink()
    program = (
        "import pickle, sys, numpy; scene = pickle.load(sys.stdin.buffer).scene.parts[1];"
        "print(scene.generator(numpy.random.default_rng(0)).posts['y'][0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], input=packed)
    assert float(printed) == orchard(np.random.default_rng(0)).posts["y"][0]
    assert pickle.loads(packed).scene.name == scene.name


def test_a_world_that_blocks_its_own_start_is_drawn_again():
    def sometimes_blocked(rng):
        return build_world((8, 4), posts=[(rng.choice([1, 4]), 2, 0.2)], start=(1, 2), goal=(7, 2))

    assert {episode_of(sometimes_blocked, seed).world.posts["x"][0] for seed in range(6)} == {4}
    with pytest.raises(CrossnavError, match="20 tries: start puts the body on an obstacle"):
        episode_of(lambda _: build_world((8, 4), posts=[(1, 2, 0.2)], start=(1, 2), goal=(7, 2)), 0)


def test_a_generator_that_fails_at_times_stops_an_evaluation():
    def faulty(rng):
        return build_world((12, 8), posts=[(6, 4, rng.choice([0.2, -0.2]))])

    with pytest.raises(CrossnavError, match="scene 'faulty' failed: posts: radius"):
        crossnav.evaluate("gap", scene=faulty, episodes=6, teacher=None, workers=1)
    with pytest.raises(CrossnavError, match="returned a NoneType"):
        episode_of(lambda _: None, 0)


def test_lists_mix_endless_scenes_and_join_fixed_ones():
    mixed = ["doors", orchard, SUITE / "rooms.yaml"]
    assert {episode_of(mixed, seed).world.name for seed in range(12)} == {"doors", "orchard", "rooms"}
    assert episode_of("doors + posts", 5).start == episode_of(["doors", "posts"], 5).start
    assert episode_of([SUITE / "rooms.yaml", "hard"], 23).world.name == episode_of("hard", 1).world.name


def test_evaluation_suites_are_known_inside_any_list():
    def standard(rng):
        return orchard(rng)

    assert load_scene(["doors", ["Hard", "posts+standard"]]).suites == ("hard", "standard")
    assert load_scene(["random", standard, SUITE / "suite.yaml"]).suites == ()


def test_the_stored_suite_file():
    scene = load_scene(SUITE / "suite.yaml")
    first, second = episode_of(scene, 2), episode_of(scene, 1)
    np.testing.assert_allclose([*first.start, *first.goal], [-0.5, 0.5, 1.57, 6.5, 0.5])
    np.testing.assert_allclose([*second.start, *second.goal], [6.5, 3.5, 3.14, 4, 0.25])
    assert (first.tolerance, second.tolerance, second.time_limit) == (0.3, 0.5, 45.5)
    assert first.terrain.fine is second.terrain.fine
    ((_, driven),) = crossnav.evaluate("teacher", scene=SUITE / "suite.yaml", workers=1).find().runs.items()
    assert [(one.world, one.outcome) for one in driven] == [
        ("through the door", "success"),
        ("rooms-2", "success"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "upgrade crossnav"),
        ("version: 1", "", "has no version"),
        ("[4.0, 0.25]", "[3.0, 0.25]", "episode 2: goal .* is on an obstacle"),
        ("[4.0, 0.25]", "[4,0, 0,25]", "episode 2: goal .* points for decimals"),
        ("1.57]", "90]", "episode 1: start's yaw, in radians"),
        ("time_limit", "timeout", "episode 2: key 'timeout' is unknown"),
        ("rooms.yaml", "code.py:function", "is not a file"),
    ],
)
def test_faults_in_a_suite_file_are_named(tmp_path, old, new, message):
    path = shutil.copytree(SUITE, tmp_path / "suite") / "suite.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(CrossnavError, match=message):
        load_scene(path)


def test_a_moved_goal_is_not_resumed(tmp_path):
    path = shutil.copytree(SUITE, tmp_path / "suite") / "suite.yaml"
    arguments = {"scene": path, "teacher": None, "workers": 1, "out": tmp_path / "out", "resume": True}
    crossnav.evaluate("gap", **arguments)
    path.write_text(path.read_text().replace("[4.0, 0.25]", "[4.5, 0.25]"))
    with pytest.raises(CrossnavError, match="has changed"):
        crossnav.evaluate("gap", **arguments)


def test_stored_results_run_no_generator(tmp_path, monkeypatch):
    (file := tmp_path / "stored_trees.py").write_text(GENERATOR)
    crossnav.evaluate(
        "random", scene=f"{file}:orchard", episodes=1, teacher=None, workers=1, out=tmp_path / "a"
    )
    assert "<polyline" in (tmp_path / "a" / "report.html").read_text()
    monkeypatch.delitem(sys.modules, "stored_trees")
    crossnav.read_results(tmp_path / "a").save(tmp_path / "b")
    assert "stored_trees" not in sys.modules
