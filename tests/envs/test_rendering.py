import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav.envs import drawing, rendering
from crossnav.envs.drawing import Viewport, draw_world
from crossnav.worlds.world import BOX, Floorplan, World

WALL, BENCH, CRATE = (
    (2, 6, 0, 2, True, 1, 0.4, 0),
    (4, 2, 0.5, 0.8, True, 0.5, 0.5, 0),
    (6, 6, 0, 1, False, 0.5, 0.5, 1),
)
ROOM = World("room", (0, 0, 8, 8), np.array([WALL, BENCH, CRATE], BOX))


def colour_at(frame, view, x, y):
    column, row = view.pixels((x, y)).astype(int)
    return tuple(np.asarray(frame)[row, column])


def centre_of(frame, colour):
    rows, columns = np.nonzero((frame == colour).all(axis=2))
    return np.median(columns), np.median(rows)


@pytest.mark.parametrize(("robot", "bench"), [("go2", drawing.HIGH_OVERHANG), ("b2", drawing.LOW_OVERHANG)])
def test_things_are_drawn_where_they_are_and_as_this_body_meets_them(robot, bench):
    env = gym.make(crossnav.ENV_ID, descriptor=robot, scene=ROOM, render_mode="rgb_array")
    env.reset(seed=0, options={"start": (1, 4, 0), "goal": (7, 4)})
    frame, view = env.render(), Viewport.of_world(ROOM, rendering.SIZE)
    assert (frame.shape, frame.dtype) == ((512, 512, 3), np.uint8)
    places = {(2, 6): drawing.SOLID, (4, 2): bench, (6, 6): drawing.UNMAPPED, (0.8, 4): rendering.BODY}
    assert {place: colour_at(frame, view, *place) for place in places} == places
    assert centre_of(frame, rendering.GOAL) == pytest.approx((7.1 / 8.2 * 512, 256), abs=6)
    assert all(
        (abs(frame - np.array(colour)) < 30).all(axis=2).any() for colour in (rendering.SCAN, rendering.ROUTE)
    )
    assert np.array_equal(env.render(), frame)
    env.step(1)
    assert not np.array_equal(env.render(), frame)
    env.reset(seed=0, options={"start": (1, 4, 0), "goal": (7, 4)})
    assert np.array_equal(env.render(), frame)


def test_people_are_drawn():
    env = gym.make(crossnav.ENV_ID, scene=ROOM, render_mode="rgb_array", people=6)
    env.reset(seed=0, options={"start": (1, 4, 0), "goal": (7, 4)})
    assert (env.render() == rendering.PERSON).all(axis=2).sum() > 300


def test_a_floorplan_is_turned_by_its_origin():
    blocked = np.zeros((40, 80), bool)
    blocked[:20, 60:] = True
    world = World("turned", (-3, 0, 1, 8), floorplan=Floorplan(blocked, 0.1, (1, 0, np.pi / 2)))
    view = Viewport.of_world(world, 400)
    picture = draw_world(world, 1, view).finish()
    colours = [
        colour_at(picture, view, *place) for place in ((0.5, 7.5), (-2.5, 7.5), (0.5, 0.5), (2.5, 4.5))
    ]
    assert colours == [drawing.UNKNOWN, drawing.FLOOR, drawing.FLOOR, drawing.UNKNOWN]


def test_the_body_stays_in_view_and_readable_on_a_large_map():
    hall = World("hall", (0, 0, 100, 10), floorplan=Floorplan(np.zeros((100, 1000), bool), 0.1, (0, 0, 0)))
    env = gym.make(crossnav.ENV_ID, scene=hall, render_mode="rgb_array", control_hz=1)
    env.reset(seed=0, options={"start": (2, 5, 0), "goal": (98, 5)})
    for _ in range(40):
        env.step(1)
        assert (env.render()[:370] == rendering.BODY).all(axis=2).sum() > 100


def test_the_human_mode_needs_no_display(caplog):
    pytest.importorskip("matplotlib").use("agg")
    env = gym.make(crossnav.ENV_ID, scene=ROOM, render_mode="human")
    env.reset(seed=0)
    env.step(1)
    env.close()
    assert caplog.text.count("no display") == 1
