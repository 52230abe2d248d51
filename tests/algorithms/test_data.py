import dataclasses

import numpy as np
import pytest
import torch
from imitation.util.logger import configure

from crossnav import PRIMITIVES, CrossnavError, Descriptor
from crossnav.algorithms.buffer import Batches, Buffer
from crossnav.algorithms.cloning import DistillationBC
from crossnav.algorithms.config import Config
from crossnav.algorithms.curriculum import Bodies, plan_collection, same_size
from crossnav.algorithms.perturbation import Perturbation
from crossnav.algorithms.rollouts import LONGEST_EPISODE, CollectionJob, collect
from crossnav.algorithms.samples import Samples, Targets, unpacked
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.envs.settings import Settings
from crossnav.policies.card import Card
from crossnav.policies.film import FiLMPolicy
from crossnav.policies.labeller import Labeller, labels_from_commands
from crossnav.policies.network import Architecture
from crossnav.policies.weights import new_network
from crossnav.robot.body import FIELDS
from crossnav.teachers.planner.teacher import Teacher
from crossnav.worlds.scenes import ENDLESS

NETWORK = new_network(Architecture())
REACH = FIELDS.index("max_range")


@pytest.fixture(scope="module")
def samples():
    job = CollectionJob(Settings(Bodies(), dropout=0.5), 6, seed=0, states_per_episode=60, mirror=True)
    return collect("teacher", job)


def best_of(samples):
    return Targets(*samples.targets.swapaxes(0, 1)).best.argmax(1)


def test_labels_are_the_teachers_on_the_clean_observation_and_its_mirror_image(samples):
    agrees = Teacher().predict(unpacked(samples.observations))[0] == best_of(samples)
    assert agrees.mean() > 0.93


def test_kept_features_give_the_scores_of_the_observations(samples):
    buffer, observations = Buffer(0.01, NETWORK), unpacked(samples.observations)
    kept = buffer.split(buffer.encode(observations).half().float())
    exact = NETWORK({key: torch.from_numpy(value) for key, value in observations.items()})
    assert torch.allclose(NETWORK.scores_of(*kept), exact, atol=0.05)


def test_dropout_is_fresh_for_each_scan_and_reads_max_range(samples):
    clean = unpacked(samples.observations)
    reach = clean["descriptor"][:, REACH, None]
    dropped = Perturbation(0.4)(clean, np.random.default_rng(0))["ranges"]
    changed = dropped != clean["ranges"]
    assert (dropped == reach)[changed].all()
    shares = changed.sum(1) / (clean["ranges"] < reach).sum(1).clip(1)
    assert shares.mean() == pytest.approx(0.2, abs=0.02)
    assert shares.std() > 0.1  # One rho for all would give about 0.04.


def test_a_batch_perturbs_only_its_last_inputs_and_afresh_at_each_step(samples):
    buffer, config = Buffer(0.01, NETWORK), Config(batch_size=16, perturbed_share=0.25, max_dropout=1)
    clean = buffer.encode(unpacked(samples.observations[:1])).half()
    buffer.add(Samples(*(part[:1] for part in samples)))
    first, second = Batches(buffer, config, range(2))
    assert (first["obs"][:12] == clean).all()
    assert (first["obs"][12:].half() != clean).any(1).sum() >= 3
    assert (first["obs"][12:] != second["obs"][12:]).any(1).all()
    assert (first["acts"].numpy() == samples.targets[0]).all()


def test_cloning_learns_the_teachers_choices(samples, tmp_path):
    torch.manual_seed(0)
    config, env = Config(rounds=3, steps=40, batch_size=128).updated({"form": "paper"}), NavigationVecEnv()
    policy = FiLMPolicy(env.observation_space, env.action_space, architecture=config.architecture)
    cloning, buffer = (
        DistillationBC(policy, config, configure(tmp_path, []), torch.device("cpu")),
        Buffer(0.01, policy.network),
    )
    buffer.add(samples)

    def agreement():
        chosen = policy.predict(unpacked(samples.observations), deterministic=True)[0]
        return (chosen == best_of(samples)).mean()

    assert agreement() < 0.4
    for number in range(config.rounds):
        cloning.set_buffer(buffer, number)
        cloning.train()
    assert agreement() > 0.7


def test_a_full_buffer_keeps_the_newest(samples):
    buffer = Buffer(10.5 / Buffer(1e-2, NETWORK).capacity * 1e-2, NETWORK)
    for start, end in ((0, 4), (4, 27), (27, 30)):
        part = Samples(*(part[start:end].copy() for part in samples))
        part.targets[:, 0, 0] = range(start, end)
        buffer.add(part)
    assert set(buffer.draw(Config(), np.random.default_rng(0))[1][:, 0, 0].tolist()) == set(range(20, 30))


def test_a_stalled_episode_does_not_flood_the_data():
    assert collect(lambda observation: 0, CollectionJob(Settings(), 1, seed=0)).size < LONGEST_EPISODE / 10


def test_a_slow_body_is_thinned():
    slow = dataclasses.replace(Descriptor.load("go2"), max_vx=0.2)
    assert (
        100 < collect("teacher", CollectionJob(Settings(slow), 4, seed=0, states_per_episode=50)).size < 300
    )


def test_a_primitives_own_twist_is_labelled_as_it_even_where_poses_tie(samples):
    observations, best = unpacked(samples.observations.copy()), best_of(samples)
    observations["descriptor"][:, FIELDS.index("max_ax") : FIELDS.index("lag")] = 0.05
    labels = labels_from_commands(observations, PRIMITIVES[best])
    assert ((labels.discrepancy == 0).sum(1) > 1).any()
    assert (labels.best == best).all()


def test_a_teacher_with_a_memory_sees_each_episode_whole():
    class Counting:
        def __init__(self):
            self.episodes = []

        def reset(self):
            self.episodes.append([])

        def predict(self, observation, state=None):
            self.episodes[-1].append(state)
            return 1, (state or 0) + 1

    teacher = Counting()
    collect(teacher, CollectionJob(Settings(), 2, seed=0, states_per_episode=1))
    driven = [states for states in teacher.episodes if len(states) > 1]
    assert len(driven) == 2
    assert all(states == [None, *range(1, len(states))] for states in driven)


def test_a_teacher_that_returns_nan_is_named(samples):
    def broken(observation):
        return np.full(3, np.nan)

    with pytest.raises(CrossnavError, match="teacher 'broken' failed.*nan"):
        Labeller(broken).label(unpacked(samples.observations[:2]))


def test_no_held_out_size_is_drawn():
    b2, rng = Descriptor.load("b2"), np.random.default_rng(0)
    assert any(same_size(Bodies()(rng), b2) for _ in range(300))
    assert not any(same_size(Bodies(held_out=b2)(rng), b2) for _ in range(300))


@pytest.mark.parametrize("name", ["go2", "turtlebot4", "jackal"])
def test_bodies_around_a_robot_lie_in_the_range_that_its_policy_states(name):
    bodies, rng = Bodies(around=Descriptor.load(name)), np.random.default_rng(0)
    vectors = np.stack([bodies(rng).to_vector() for _ in range(100)])
    card = Card({}, trained_range=bodies.trained_range)
    card.check(vectors)
    assert len(np.unique(vectors[:, 0])) == 100
    with pytest.raises(CrossnavError, match="front"):
        card.check(Descriptor.load("ridgeback").to_vector())


def test_rollouts_use_only_generated_scenes():
    jobs = plan_collection(Config(episodes=5000), 0, None, 1.0)
    assert sum(job.episodes for job in jobs) == 5000
    assert {job.settings.scene for job in jobs} <= set(ENDLESS)
    assert {job.settings.guidance for job in jobs} == {"map", "scans", "none"}
