import numpy as np
import shapely

from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.truth import TrueState
from crossnav.worlds.crowds.halls import ENTRY_GAP
from tests import oracles


def test_traffic_is_varied_keeps_off_what_stands_and_never_appears_near_the_robot():
    simulator, counts, all_radii, speeds = Simulator(Settings(scene="random-traffic")), [], [], []
    for seed in range(25):
        episode = simulator.reset(0, seed)
        assert "velocities" in simulator.observations(0)
        centres, radii = TrueState(simulator, 0).future(15)
        is_present, places = np.isfinite(centres[..., 0]), shapely.points(np.nan_to_num(centres))
        assert (shapely.distance(places, oracles.obstacles(episode.world, 1)) > radii)[is_present].all()
        gaps = shapely.distance(places, oracles.footprint(episode.descriptor, episode.start)) - radii
        assert (gaps[:20][is_present[:20]] > 0.5).all()
        assert (gaps[1:][is_present[1:] & ~is_present[:-1]] > ENTRY_GAP - 0.01).all()
        counts.append(len(radii)), all_radii.extend(radii)
        speeds.extend(np.linalg.norm(np.diff(centres, axis=0), axis=2).ravel() * 10)
    assert min(counts) < 8 and max(counts) > 30
    assert 0.2 <= min(all_radii) < 0.25 and 0.55 < max(all_radii) <= 0.6
    assert 0.25 < np.nanpercentile(speeds, 1) < 0.5 and 1.8 < np.nanmax(speeds) < 2.3
