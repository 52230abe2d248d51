import copy
import dataclasses
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import shapely

from crossnav import CrossnavError, Descriptor
from crossnav.robot.body import FIELDS
from crossnav.robot.coverage import TRAINED_RANGE
from crossnav.robot.descriptor import PRESETS
from crossnav.robot.polygon import as_polygon, is_simple

STORED = Path(__file__).parents[1] / "stored"
PLAIN = Descriptor(0.36, 0.4, 0.18, 0.45, 1.0, 0.5, 1.5, 0.35, 8.0)
FULL = Descriptor(
    *dataclasses.astuple(PLAIN)[:9], 0.3, 2.0, 1.1, 3.0, 0.1, 0.06, 0.05, 0.2, -0.02, 3.14, 0.25, 1.57, 4.7
)
L_SHAPE = ((0.36, 0.1), (0.36, -0.1), (-0.4, -0.1), (-0.4, 0.18), (0, 0.18), (0, 0.1))
UNSURE = dataclasses.replace(PLAIN, sensor_yaw="assumed", footprint=L_SHAPE)


@pytest.fixture
def load_with(tmp_path):
    def load_with(**changes):
        lines = [f"{key}: {value}" for key, value in (PLAIN.to_dict() | changes).items() if value is not None]
        (tmp_path / "mine.yaml").write_text("\n".join(lines))
        return Descriptor.load(tmp_path / "mine.yaml")

    return load_with


@pytest.mark.parametrize("name", ["descriptor_v1.yaml", "descriptor_v1.json"])
def test_stored_files_open(name):
    assert Descriptor.load(STORED / name) == FULL


def test_a_stored_file_of_version_2_opens():
    assert Descriptor.load(STORED / "descriptor_v2.yaml") == UNSURE
    assert (UNSURE.to_dict()["version"], FULL.to_dict()["version"]) == (2, 1)


@pytest.mark.parametrize("descriptor", [PLAIN, FULL, UNSURE, dataclasses.replace(PLAIN, lag=1e-7)])
@pytest.mark.parametrize("name", ["robot.yaml", "robot.JSON"])
def test_saving_and_loading_lose_nothing(tmp_path, descriptor, name):
    descriptor.save(tmp_path / name)
    assert Descriptor.load(str(tmp_path / name)) == Descriptor.load(descriptor.to_dict()) == descriptor


def test_speeds_are_capped_before_default_accelerations_follow_from_them():
    vector = dataclasses.replace(PLAIN, max_vx=3.8, max_yaw_rate=6, fov=6.28).to_vector()
    values = dict(zip(FIELDS, vector, strict=True))
    names = ("max_vx", "max_reverse", "max_ax", "max_yaw_rate", "max_yaw_accel", "fov")
    assert [values[name] for name in names] == pytest.approx([2, 2, 5, 4, 10, 2 * math.pi])


@pytest.mark.parametrize(
    "changes",
    [
        {"front": '"0.36"', "rear": "4e-1", "max_range": 8, "height": ".45"},
        {"half_width": None, "Half Width": 0.18},
        {"version": None},
        {"version": '"1"'},
        {"margin": "", "max_ax": "null"},
    ],
)
def test_typed_forms(load_with, changes):
    assert load_with(**changes) == PLAIN


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fov": 270}, "fov is 270; give radians, not degrees: 4.7124"),
        ({"sensor_yaw": -90}, "sensor_yaw is -90; give radians"),
        ({"max_yaw_rate": 45}, "max_yaw_rate is 45; give radians"),
        ({"front": "0,36"}, "front.*not a comma"),
        ({"front": 360}, "front.*0.01 to 5"),
        ({"rear": -0.4}, "rear"),
        ({"rear": ".nan"}, "rear"),
        ({"rear": ""}, "lacks rear"),
        ({"half_width": None, "half_widht": 0.18}, "'half_widht' is unknown; use one of half_width"),
        ({"Front": 0.5}, "front is given again"),
        ({"version": 3}, "upgrade"),
        ({"corner_radius": 0.3}, "corner_radius"),
        ({"max_ay": 0}, "max_ay"),
        ({"fov": "null"}, "lacks fov"),
        ({"sensor_x": "assumed"}, "sensor_x"),
        ({"footprint": [[0, 0], [0.1, 0.1]]}, "footprint is malformed"),
        ({"footprint": [[0, 0], [0.1, 0.1], [0.15, 0.15]]}, "footprint is no outline"),
        ({"footprint": [[0, 0], [0.3, 0.1], [0.3, 0], [0, 0.15]]}, "footprint is no outline"),
        ({"footprint": [[0, 0], [0.3, 0.1], [0, -0.2]]}, "footprint reaches outside"),
    ],
)
def test_faults_name_the_file_and_the_field(load_with, changes, message):
    with pytest.raises(CrossnavError, match=f"mine.yaml.*{message}"):
        load_with(**changes)


@pytest.mark.parametrize("blank", ["", "  # to measure", "''", "\r"])
@pytest.mark.parametrize("field", sorted({*FIELDS, "footprint"} - {"margin", "corner_radius"}))
def test_a_field_left_empty_is_never_given_a_bold_default(load_with, field, blank):
    with pytest.raises(CrossnavError, match=f"mine.yaml.*{field}, which is left empty"):
        load_with(**{field: blank})


def test_a_long_range_is_capped():
    robot = dataclasses.replace(PLAIN, max_range=40)
    assert (robot.max_range, robot.to_body()["max_range"]) == (40, 30)


def test_an_assumed_lidar_pose_stays_assumed_until_its_yaw_is_stated():
    changed = dataclasses.replace(UNSURE, max_vx=0.2, sensor_height=0.2)
    for robot in (changed, pickle.loads(pickle.dumps(UNSURE)), copy.deepcopy(UNSURE)):
        assert robot.lidar_pose_assumed and robot.sensor_yaw == 0
    for yaw in (0, 1.57):
        stated = dataclasses.replace(UNSURE, sensor_yaw=yaw)
        assert not stated.lidar_pose_assumed and len({stated, UNSURE}) == 2
    np.testing.assert_array_equal(UNSURE.to_vector(), PLAIN.to_vector())
    with pytest.raises(AttributeError):
        UNSURE.lidar_pose_assumed = False


def test_a_footprint_is_kept_only_if_it_adds_to_the_envelope():
    assert dataclasses.replace(PLAIN, footprint=np.array([*L_SHAPE, L_SHAPE[0]])).footprint == L_SHAPE
    box = shapely.box(-0.4, -0.18, 0.36, 0.18)
    assert dataclasses.replace(PLAIN, footprint=shapely.get_coordinates(box)) == PLAIN


def test_a_footprint_is_refused_just_when_shapely_finds_it_crossed():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(200):
        corners = rng.uniform(-0.18, 0.18, (rng.integers(3, 7), 2))
        verdicts.append(is_simple(as_polygon(corners)))
        assert verdicts[-1] == shapely.Polygon(corners).is_valid
    assert 50 < sum(verdicts) < 150


@pytest.mark.parametrize("source", ["go3", "", "x" * 5000, "~nobody-here/robot.yaml", 3], ids=range(5))
def test_an_unknown_source_is_refused(source):
    with pytest.raises(CrossnavError, match="preset"):
        Descriptor.load(source)


def test_a_path_outranks_a_preset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PLAIN.save("go2")
    assert Descriptor.load(Path("go2")) == Descriptor.load("./go2") == PLAIN != Descriptor.load("Go2")


@pytest.mark.parametrize("name", PRESETS)
def test_presets_lie_in_the_trained_range(name):
    descriptor = Descriptor.load(name)
    for field, (low, high) in TRAINED_RANGE.items():
        assert low <= getattr(descriptor, field) <= high, field
