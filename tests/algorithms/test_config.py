import json
from pathlib import Path

import pytest

from crossnav import CrossnavError, Descriptor
from crossnav.algorithms.config import PRESETS, Config, read_settings

STORED = Path(__file__).parents[1] / "stored"


def read(path):
    return Config().updated(read_settings(path))


def test_a_stored_configuration_opens():
    config = read(STORED / "run_config_v1.json")
    assert (config.rounds, config.hold_out, config.architecture.form) == (3, "b2", "paper")
    assert config.scenes.texts() == ["random=85", "random-hard=15"]
    assert read(STORED / "run_config_v2.json").scenes.texts() == ["doorways=3", "random-crowds"]


def test_a_configuration_survives_its_file(tmp_path):
    config = PRESETS["full"].updated({"robot": Descriptor.load("jackal"), "head": "twist"})
    (tmp_path / "config.json").write_text(config.to_json())
    assert read(tmp_path / "config.json") == config


def test_a_file_as_people_type_it(tmp_path):
    text = "\ufeffLearning-Rate: 1e-3\r\n\r\nrounds: '4'\r\nEpisodes: 1e3\r\n"
    text += "mirror: No\r\nform: Paper\r\nseed:\r\n"
    (tmp_path / "run.yaml").write_bytes(text.encode())
    clean = {"learning_rate": 0.001, "rounds": 4, "episodes": 1000, "mirror": False, "form": "paper"}
    assert read(tmp_path / "run.yaml") == Config().updated(clean)


def test_a_robots_file_is_copied_into_the_configuration(tmp_path):
    Descriptor.load("go2").save(tmp_path / "robot.yaml")
    assert json.loads(Config(robot=tmp_path / "robot.yaml").robot) == Descriptor.load("go2").to_dict()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"round": 3}, "rounds"),
        ({"rounds": 0}, "rounds"),
        ({"steps": 1.5}, "steps"),
        ({"beta": "0,5"}, "point"),
        ({"width": -1}, "width"),
        ({"form": "big"}, "form"),
        ({"mirror": "maybe"}, "mirror"),
        ({"teacher": [1]}, "teacher"),
        ({"robot": "random"}, "robot"),
        ({"robot": "go2", "hold_out": "b2"}, "hold_out"),
        ({"backend": "mujoco"}, "--robot"),
        ({"init": "nowhere"}, "nowhere"),
    ],
)
def test_bad_settings_are_named(values, named):
    with pytest.raises(CrossnavError, match=named):
        Config().updated(values)
