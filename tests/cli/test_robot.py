import pytest

from crossnav import Descriptor
from crossnav.cli.main import main

PARAMETERS = """
footprint: [[0.3, 0], [-0.2, 0.2], [-0.2, -0.2]]
DWAPlannerROS: {max_vel_x: 3.0, max_vel_trans: 4.0, max_vel_theta: 1.5}
"""


@pytest.fixture
def parameters(tmp_path):
    path = tmp_path / "robot é\nfront: 1.yaml"
    path.write_text(PARAMETERS)
    return str(path)


def test_what_is_printed_loads_and_names_its_sources(parameters, tmp_path, capsys):
    main(["robot", parameters])
    printed = capsys.readouterr().out
    (tmp_path / "printed.yaml").write_text(printed)
    assert Descriptor.load(tmp_path / "printed.yaml") == Descriptor.load(parameters)
    lines = {line.partition(":")[0]: line for line in printed.splitlines()}
    assert lines["max_vx"].endswith("DWAPlannerROS.max_vel_x, driven at 2 at most")
    assert "assumed" in lines["height"] and "assumed" in lines["fov"] and "assumed" not in lines["front"]


@pytest.mark.parametrize("name", ["new/mine.yaml", "mine.json"])
def test_out_saves_and_never_overwrites(parameters, tmp_path, name):
    out = str(tmp_path / name)
    main(["robot", parameters, "--out", out])
    with pytest.raises(SystemExit, match="exists already"):
        main(["robot", "go2", "--out", out])
    saved = Descriptor.load(out)
    assert saved == Descriptor.load(parameters) and saved.lidar_pose_assumed and len(saved.footprint) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["missing.yaml"], "not a file or a preset"), (["go2", "--joints", "calf", "-1.8"], "apply to a URDF")],
)
def test_bad_input_exits_with_one_sentence(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["robot", *arguments])
