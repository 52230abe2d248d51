import array

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crossnav import CrossnavError
from crossnav.deploy.ros.messages import matrix_of, points_of

made = pytest.importorskip("tests.deploy.recordings")
POINTS = np.random.default_rng(0).integers(-99, 99, (24, 3))


@pytest.mark.parametrize(
    "packing",
    [
        {},
        {"step": 26},  # A Livox Mid-360.
        {"offsets": (13, 1, 5), "step": 19},
        {"number": ">f4", "step": 16},
        {"number": "<f8", "offsets": (0, 8, 16), "step": 32},
        {"number": "<i2", "offsets": (0, 2, 4), "step": 6},
        {"rows": 4, "row_padding": 7, "step": 48},
    ],
)
def test_a_cloud_of_any_packing_gives_its_points(packing):
    cloud = made.cloud(0, POINTS, **packing)
    np.testing.assert_array_equal(points_of(cloud), POINTS)
    cloud.data = array.array("B", cloud.data)  # As rclpy holds it.
    np.testing.assert_array_equal(points_of(cloud), POINTS)


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("width", 25, "shorter"),
        ("height", 2**31, "shorter"),
        ("point_step", 0, "shorter"),
        ("fields", [], "'x'"),
    ],
)
def test_a_malformed_cloud_is_refused(field, value, complaint):
    cloud = made.cloud(0, POINTS)
    setattr(cloud, field, value)
    with pytest.raises(CrossnavError, match=complaint):
        points_of(cloud)


def test_a_pose_becomes_the_matrix_that_scipy_gives():
    for quaternion in np.random.default_rng(0).normal(size=(20, 4)):
        matrix = matrix_of(made.pose(1, 2, 3).position, made.new("geometry_msgs/Quaternion", *quaternion))
        np.testing.assert_allclose(matrix[:3, :3], Rotation.from_quat(quaternion).as_matrix(), atol=1e-12)
        np.testing.assert_array_equal(matrix[:, 3], (1, 2, 3, 1))
    with pytest.raises(CrossnavError, match="quaternion is zero"):
        matrix_of(made.pose(1, 2).position, made.new("geometry_msgs/Quaternion", 0, 0, 0, 0))
