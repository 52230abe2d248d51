import gymnasium as gym
import numpy as np
import pytest
import shapely

import crossnav
from crossnav import evaluate, load_policy
from crossnav.robot.primitives import STOP
from tests import oracles

SEEDS = range(12)


def stand(observation):
    return STOP


@pytest.fixture(scope="module")
def results():
    policies = ["gap", stand]
    return evaluate(policies, scene="crowds", seed=SEEDS, teacher=None, policy_timeout=None, workers=1)


def test_the_time_near_people_and_where_they_end_are_as_shapely_measures_them(results):
    env, policy = gym.make(crossnav.ENV_ID, scene="crowds", action_mode="twist"), load_policy("gap")
    robot, measured = crossnav.Descriptor.load("go2"), results.find("gap").runs["gap"]
    for one in measured:
        observation, near, done = env.reset(seed=one.seed)[0], 0, False
        while not done:
            observation, _, terminated, truncated, info = env.step(policy.predict(observation)[0])
            centres, radii, _ = env.unwrapped.simulator.people(0)
            gaps = oracles.footprint(robot, info["pose"]).distance(shapely.points(centres)) - radii
            near, done = near + (gaps <= 0.5).any(), terminated or truncated
        assert one.near_people == pytest.approx(near / 10)
        if one.struck:
            assert (
                np.isclose(one.people, [*centres[gaps.argmin()], radii[gaps.argmin()]], 0, 0.01).all(1).any()
            )
    arrivals = [one.near_people for one in measured if one.outcome == "success"]
    assert results.find("gap").metrics["near_people"].value == pytest.approx(np.mean(arrivals))
    assert np.mean(arrivals) > 0


def test_contacts_split_and_a_body_that_stands_is_only_ever_struck(results):
    for summary in results.summaries:
        collision, drove_into, struck = (
            summary.metrics[n].value for n in ("collision", "drove_into", "struck")
        )
        assert drove_into + struck == pytest.approx(collision)
    assert results.find("gap").metrics["drove_into"].value > 0
    assert (
        results.find("stand").metrics["drove_into"].value == 0 < results.find("stand").metrics["struck"].value
    )


def test_the_split_is_shown_only_among_people(results):
    alone = evaluate("random", scene="posts", episodes=2)
    assert alone.find().metrics["drove_into"].value == 1
    assert "struck" in str(results) and "struck" not in str(alone)


def test_each_family_has_the_metrics_of_its_own_episodes(results):
    summary, rows = results.find("gap"), [line.split() for line in str(results).splitlines()]
    assert len(summary.families) == 11
    for family, metrics in summary.families.items():
        own = [one for _, one in summary.episodes() if one.world.endswith(family)]
        assert metrics["spl"].value == pytest.approx(np.mean([one.spl for one in own]))
        success = np.mean([one.outcome == "success" for one in own])
        assert [family, str(len(own)), f"{100 * success:.1f}", "0.0"] in rows


def test_the_report_has_the_families_and_draws_the_people(results):
    page = list(results.contents())[-1].decode()
    assert all(f">{family}<small>" in page for family in results.find("gap").families)
    people = sum(len(one.people) for summary in results.summaries for _, one in summary.episodes())
    assert page.count('class="person"') == people > 0


class Peeks:
    privileged = True

    def predict(self, observation):
        return int(observation["truth"].steps > 0)


@pytest.mark.parametrize("shield", [False, True])
def test_a_users_privileged_policy_is_marked(shield):
    results = evaluate([Peeks(), "random"], scene="posts", episodes=1, shield=shield)
    assert [one.privileged for one in results.summaries] == [True, False] and not results.errors()
    assert "Peeks [privileged]" in str(results) and "true state" in results.caveats[0]
