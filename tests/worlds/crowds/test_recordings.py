import numpy as np
import pytest

from crossnav import CrossnavError
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.worlds.crowds.recordings import ENTRY_GAP, read_tracks
from crossnav.worlds.scenes import load_scene

STOP, AHEAD, TURN = 0, 1, 34
ROWS = [
    (10 * step + 50 * person, person, 0.5 * step, 0.1 * person) for person in range(9) for step in range(25)
]


def write(folder, rows, separator="\t", ending="\n", head=""):
    path = folder / "walkers.txt"
    path.write_bytes((head + ending.join(separator.join(map(str, row)) for row in rows) + ending).encode())
    return path


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"separator": ",", "head": "\ufeffframe,id,x,y\n"},
        {"separator": "; ", "ending": "\r\n\r\n"},
        {"separator": ", ", "head": "# a comment\n"},
    ],
)
@pytest.mark.parametrize("wide", [False, True])
def test_files_in_either_layout_give_times_and_places(tmp_path, form, wide):
    rows = [(f, p, x, 0, y, 9, 0, 9) if wide else (f, p, x, y) for f, p, x, y in ROWS[::-1]]
    tracks = read_tracks(write(tmp_path, rows, **form))
    assert len(tracks) == 9
    np.testing.assert_allclose(tracks[2][[0, -1]], [(4, 0, 0.2), (13.6, 12, 0.2)])


@pytest.mark.parametrize(
    "rows, message",
    [
        ([], "holds no rows"),
        ([(1, 2, 3)], "line 1 has 3 columns"),
        ([(1, 1, 0, 0), (2, 1, "nan", 0)], "line 2"),
        ([(1, 1, "0,5", 0)], "with a point"),
        ([(1, 1, 0, 0), (1, 2, 5, 0)], "follows nobody"),
        ([(1, 1, 0, 0), (2, 1, 900, 0)], "in metres"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, rows, message):
    with pytest.raises(CrossnavError, match=message):
        load_scene(f"people:{write(tmp_path, rows)}")


def test_the_robot_walks_the_scenes_length_and_nobody_appears_beside_it(tmp_path):
    simulator = Simulator(Settings(scene=f"people:{write(tmp_path, ROWS)}"))
    there, back = simulator.reset(0, 1), simulator.reset(0, 4)
    assert there.start[:2] == pytest.approx(back.goal) and back.goal[0] - back.start[0] > 11
    # Everyone enters where the robot stands, and walks away.
    speeds = []
    for _ in range(100):
        simulator.step([STOP])
        assert simulator.batch.reports["person_clearance"][0] >= ENTRY_GAP
        speeds += simulator.people().velocities[:, 0].tolist()
    assert len(speeds) > 100 and speeds == pytest.approx([1.25] * len(speeds), abs=1e-3)


@pytest.mark.parametrize("seed, action, drove_into", [(5, STOP, False), (5, AHEAD, True), (4, 4, False)])
def test_a_contact_says_who_made_it(tmp_path, seed, action, drove_into):
    """Walkers come head-on in odd walks. In even ones they overtake a robot that creeps ahead."""
    rows = [(frame, person, x, 0) for frame, person, x, _ in ROWS]
    simulator = Simulator(Settings(scene=f"people:{write(tmp_path, rows)}"))
    simulator.reset(0, seed, {"start": (6, 0, seed * np.pi), "goal": (12 * (1 - seed % 2), 0)})
    for _ in range(200):
        simulator.step([action])
        if (report := simulator.batch.reports[0])["collided"]:
            break
    assert report["collided"] and report["person_clearance"] == 0 and report["drove_into"] == drove_into


def test_the_public_recordings_are_walked_at_a_walking_pace(data):
    for name, people in {"eth": 360, "hotel": 390, "zara01": 148}.items():
        path = data / "people" / name / "obsmat.txt"
        tracks, recorded = read_tracks(path), np.loadtxt(path)
        steps = np.concatenate([np.diff(track, axis=0) for track in tracks])
        speed = np.median(np.hypot(steps[:, 1], steps[:, 2]) / steps[:, 0])
        assert len(tracks) == people
        assert speed == pytest.approx(np.median(np.hypot(recorded[:, 5], recorded[:, 7])), abs=0.05)
