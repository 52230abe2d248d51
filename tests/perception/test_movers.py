import numpy as np
import pytest
import shapely

from crossnav.perception.movers import Movers, find_movers
from tests import oracles


@pytest.mark.parametrize("side", [1, -1])
def test_a_disc_that_peeps_out_is_taken_to_be_as_large_as_the_others(side):
    centres = np.array([(2, 0), (4, 0.75), (-3, 1), (0, -3), (-1, 2.5)]) * (1, side)
    velocities = np.array([(0, 1), (-1, 0), (1, 0), (1, 1), (0, -1)], np.float32)
    discs = shapely.buffer(shapely.points(centres), 0.5, quad_segs=64)
    each = np.array([oracles.sector_ranges(disc, (0, 0, 0), 128, 8) for disc in discs], np.float32)
    assert 0 < (each.argmin(0) == 1).sum() <= 2
    movers = Movers.array()[0]
    find_movers(each.min(0), velocities[each.argmin(0)], 8.0, movers)
    assert movers["count"] == 5 and (movers["standing"] == 8).all()
    found = np.c_[movers["x"], movers["y"], movers["radius"]][:5]
    assert np.linalg.norm(found[:, None] - np.c_[centres, [0.5] * 5], axis=2).min(0).max() < 0.35
