import math

import pytest

from crossnav import CrossnavError, Descriptor
from crossnav.robot.descriptor import read_robot

trimesh = pytest.importorskip("trimesh")
BOX = '<box size="0.6 0.4 0.2"/>'


def link(name, shape=None, xyz="0 0 0", rpy="0 0 0", kind="collision"):
    body = f'<{kind}><origin xyz="{xyz}" rpy="{rpy}"/><geometry>{shape}</geometry></{kind}>' if shape else ""
    return f'<link name="{name}">{body}</link>'


def joint(child, xyz, rpy="0 0 0", parent="base_link", limits=None):
    motion = '<axis xyz="0 1 0"/><limit lower="{}" upper="{}"/>'.format(*limits) if limits else ""
    return (
        f'<joint name="{child}_joint" type="{"revolute" if limits else "fixed"}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>{motion}</joint>'
    )


def gazebo_lidar(name, half_view, reach):
    view = f"<min_angle>{-half_view}</min_angle><max_angle>{half_view}</max_angle>"
    ray = f"<ray><scan><horizontal>{view}</horizontal></scan><range><max>{reach}</max></range></ray>"
    return f'<gazebo reference="{name}"><sensor type="ray">{ray}</sensor><controller:laser/></gazebo>'


def size(robot):
    return pytest.approx((robot.front, robot.rear, robot.half_width, robot.height), abs=1e-3)


@pytest.fixture
def write(tmp_path):
    def write(*parts, encoding="utf-8"):
        path = tmp_path / "bot_description" / "urdf" / "bot.urdf"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'\n<robot name="bot" xmlns:xacro="x">{"".join(parts)}</robot>', encoding)
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wheeled_robot_with_an_upside_down_lidar(write, encoding):
    path = write(
        link("base_link", BOX, "-0.1 0 0"),
        link("wheel", '<cylinder radius="0.15" length="0.1"/>', rpy="1.5708 0 0"),
        joint("wheel", "0 -0.25 0"),
        link("lidar_link", '<sphere radius="0.05"/>', kind="visual"),
        joint("lidar_link", "0.1 0.02 0.3", "3.14159 0 0"),
        link("laser"),
        joint("laser", "0 0 0.01", parent="lidar_link"),
        encoding=encoding,
    )
    robot = Descriptor.load(path)
    assert size(robot) == (0.2, 0.4, 0.3, 0.5)
    pose = (robot.sensor_x, robot.sensor_y, robot.sensor_height, robot.sensor_roll, robot.sensor_yaw)
    assert pose == pytest.approx((0.1, 0.02, 0.44, math.pi, 0), abs=1e-3)


def test_the_footprint_is_the_hull_and_only_a_lidar_link_states_the_pose(write, tmp_path):
    parts = link("base_link", BOX), link("tray", '<box size="0.2 0.2 0.1"/>'), joint("tray", "-0.2 0.3 0")
    robot = Descriptor.load(write(*parts))
    assert robot.lidar_pose_assumed
    assert set(robot.footprint) == {(0.3, 0.2), (-0.1, 0.4), (-0.3, 0.4), (-0.3, -0.2), (0.3, -0.2)}
    (tmp_path / "nav2.yaml").write_text("robot_radius: 0.5")
    robot, _ = read_robot([write(*parts, link("laser"), joint("laser", "0 0 0.2")), tmp_path / "nav2.yaml"])
    assert not robot.lidar_pose_assumed and robot.footprint is None


def test_a_gazebo_sensor_gives_the_view_and_cliff_sensors_do_not(write):
    path = write(
        link("base_link", '<cylinder radius="0.2" length="0.2"/>'),
        *(link(name) + joint(name, f"{x} 0 0") for name, x in (("cliff", 0.2), ("eye", 0.1), ("tail", -0.1))),
        gazebo_lidar("cliff", 0.01, 0.15),
        gazebo_lidar("tail", 1.6, 5),
        gazebo_lidar("eye", 2.35, 100),
    )
    robot, readings = read_robot([path])
    assert (robot.sensor_x, robot.fov, robot.max_range) == (0.1, 4.7, 30)
    assert robot.corner_radius == pytest.approx(0.2, abs=1e-3)
    assert "--lidar tail" in readings["sensor_x"].source
    robot, _ = read_robot([path], lidar="tail")
    assert (robot.sensor_x, robot.fov, robot.max_range) == (-0.1, 3.2, 5)


def test_a_leg_stands_with_its_foot_under_the_hip(write):
    dot = '<sphere radius="0.0001"/>'
    path = write(
        link("base_link", '<box size="0.1 0.2 0.1"/>'),
        link("thigh", dot, "0 0 -0.3") + joint("thigh", "0 0 0", limits=(-1, 4)),
        link("calf", dot, "0 0 -0.3") + joint("calf", "0 0 -0.3", parent="thigh", limits=(-2.5, -0.5)),
    )
    assert size(Descriptor.load(path)) == (0.05, 0.3 * math.sin(0.75), 0.1, 0.05 + 0.6 * math.cos(0.75))
    assert size(read_robot([path], joints={"thigh": 0, "calf": 0})[0]) == (0.05, 0.05, 0.1, 0.65)
    with pytest.raises(CrossnavError, match="'elbow'"):
        read_robot([path], joints={"elbow": 1})


def test_meshes_are_found_and_scaled(write, tmp_path, monkeypatch):
    meshes = tmp_path / "install" / "share" / "parts"
    meshes.mkdir(parents=True)
    hull = trimesh.creation.box((600, 400, 200))
    hull.export(meshes / "hull.STL")
    collada = trimesh.exchange.dae.export_collada(hull).replace(
        b"<asset>", b'<asset><unit name="mm" meter="0.001"/>'
    )
    (tmp_path / "hull.dae").write_bytes(collada)
    path = write(link("base_link", '<mesh filename="package://renamed/hull.dae"/>'))
    assert size(Descriptor.load(path)) == (0.3, 0.3, 0.2, 0.2)

    path = write(link("base_link", '<mesh filename="package://parts/hull.STL" scale="0.001 0.002 0.001"/>'))
    with pytest.raises(CrossnavError, match="package://parts/hull.STL is not found"):
        Descriptor.load(path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert size(Descriptor.load(path)) == (0.3, 0.3, 0.4, 0.2)
    (meshes / "hull.STL").write_text("version https://git-lfs")
    with pytest.raises(CrossnavError, match="hull.STL cannot be read"):
        Descriptor.load(path)


def test_a_footprint_outranks_the_urdf_which_still_gives_the_height(write, tmp_path):
    (tmp_path / "costmap.yaml").write_text("robot_radius: 0.5")
    robot, _ = read_robot([tmp_path / "costmap.yaml", write(link("base_link", BOX))])
    assert size(robot) == (0.5, 0.5, 0.5, 0.2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<xacro:include filename="base.xacro"/>', "xacro bot.urdf > robot.urdf"),
        (link("base_link", '<box size="${length} 1 1"/>'), "xacro template"),
        (link("base_link", BOX) + "<link", "not valid XML"),
        (link("base_link"), "no collision or visual shapes"),
        (link("base_link", '<box size="0,6 0,4 0,2"/>'), "not a valid URDF"),
        (link("base_link", BOX) + link("mast", BOX), "not a valid URDF"),
        ("", "no <robot> with links"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(CrossnavError, match=message):
        Descriptor.load(write(content))


@pytest.mark.parametrize("content", ["", "front: 0.3"])
def test_a_file_that_is_not_xml(tmp_path, content):
    (tmp_path / "bot.urdf").write_text(content)
    with pytest.raises(CrossnavError, match="not valid XML"):
        Descriptor.load(tmp_path / "bot.urdf")
