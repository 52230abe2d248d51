import numpy as np
import pytest

import crossnav
from crossnav.envs.navigation import NavigationEnv
from crossnav.policies.adapters import take_rows
from crossnav.robot.body import FIELDS


@pytest.fixture(scope="module")
def observation():
    return NavigationEnv(scene="standard").reset(seed=0)[0]


def damaged(observation):
    for previous in (-1, len(crossnav.PRIMITIVES), 999):
        yield observation | {"previous": np.int64(previous)}
    for key in ("goal", "twist", "descriptor"):
        for index in range(len(observation[key])):
            for value in (np.nan, np.inf, -np.inf):
                entry = observation[key].copy()
                entry[index] = value
                yield observation | {key: entry}
    for field in ("front", "half_width", "max_range", "max_vx"):
        yield observation | {"descriptor": observation["descriptor"] * (np.array(FIELDS) != field)}


@pytest.mark.parametrize("name", ["student", "teacher"])
def test_one_observation_is_checked_as_a_batch_is(observation, name):
    policy = crossnav.load_policy(name)
    action = policy.predict(observation)[0]
    for one in damaged(observation):
        for given in (one, take_rows(one, None)):
            with pytest.raises(crossnav.CrossnavError, match="observation is not one of"):
                policy.predict(given)
    assert policy.predict(observation)[0] == action
