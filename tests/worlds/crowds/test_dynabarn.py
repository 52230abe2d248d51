import json
import struct

import numpy as np
import pytest

from crossnav import CrossnavError
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.worlds.crowds.dynabarn import read_plugin
from crossnav.worlds.scenes import load_scene

KEYS = [[0.0, -9.0, 0.0], [10.0, -3.0, 4.0], [20.0, 3.0, 4.0], [30.0, 9.0, 0.0]]


def key_file(folder, keys=KEYS, period=30, name="a"):
    path = folder / "keys.json"
    path.write_text(json.dumps({"worlds": [[name]], "plugins": {"a": {"period": period, "keys": keys}}}))
    return path


def plugin(keys):
    """Constants, then the instructions with which an unoptimised build loads them."""
    image = struct.pack(f"<{3 * len(keys)}d", *np.ravel(keys))
    for row in range(len(keys)):
        image += b"\x48\x8b\x05" + struct.pack("<i", 24 * row - len(image) - 7)
        image += bytes.fromhex("48894588 f20f104588 4889d7 e800000000 48894588 660fefc0 f20f1145a0")
        for column in (2, 1):
            image += b"\xf2\x0f\x10\x05" + struct.pack("<i", 24 * row + 8 * column - len(image) - 8)
            image += bytes.fromhex("f20f114580")
    return image


def checkout(folder):
    worlds, plugins = folder / "jackal_helper/worlds/DynaBARN", folder / "jackal_helper/plugins"
    worlds.mkdir(parents=True), plugins.mkdir()
    (worlds / "world_0.world").write_text("<sdf><pose frame=><plugin name='a' filename='a.so'/></sdf>")
    (plugins / "a.so").write_bytes(plugin(KEYS))
    return folder


@pytest.mark.parametrize("source", [key_file, checkout])
def test_a_cylinder_follows_the_spline_and_starts_again(tmp_path, source):
    simulator = Simulator(Settings("jackal", f"dynabarn:{source(tmp_path)}"))
    episode, places = simulator.reset(0, 0), []
    assert (episode.start, episode.goal, episode.tolerance, episode.time_limit) == (
        (11, 0, 3.14),
        (-9, 0),
        1,
        100,
    )
    for _ in range(601):
        places.append(simulator.people().centres[0])
        simulator.step([0])
    places = np.array(places)
    np.testing.assert_allclose(places[300], places[0], atol=1e-3)
    assert all(np.hypot(*(places - key[1:]).T).min() < 0.06 for key in KEYS)
    # Between the middle keys, Catmull-Rom's tangents are (6, 2) and (6, -2).
    assert places[:, 1].max() == pytest.approx(4.5, abs=0.01) and simulator.people().radii == [0.5]


def test_each_run_of_a_world_begins_at_another_moment(data):
    simulator = Simulator(Settings("jackal", f"dynabarn:{data / 'dynabarn' / 'keyframes.json'}"))
    runs = [(simulator.reset(0, 45 + 60 * run).world, simulator.people().centres) for run in range(10)]
    assert (simulator.scene.size, simulator.scene.runs, runs[0][0].family) == (60, 10, "hard")
    assert len({world for world, _ in runs}) == 1 and len({centres.tobytes() for _, centres in runs}) == 10


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"keys": KEYS[::-1]}, "do not rise"),
        ({"period": 7}, "period"),
        ({"name": "b"}, "lacks 'b'"),
        ({"keys": 3}, "rows"),
    ],
)
def test_a_bad_key_file_is_refused(tmp_path, changes, message):
    with pytest.raises(CrossnavError, match=message):
        load_scene(f"dynabarn:{key_file(tmp_path, **changes)}")


def test_other_files_and_folders_are_refused(tmp_path):
    with pytest.raises(CrossnavError, match="holds no DynaBARN worlds"):
        load_scene(f"dynabarn:{tmp_path}")
    with pytest.raises(CrossnavError, match="not a DynaBARN plugin"):
        read_plugin(key_file(tmp_path))
