import copy

import numpy as np
import pytest
import torch
from imitation.util.logger import configure

from crossnav.algorithms.buffer import Buffer
from crossnav.algorithms.cloning import DistillationBC
from crossnav.algorithms.config import Config
from crossnav.algorithms.curriculum import Bodies
from crossnav.algorithms.rollouts import CollectionJob, collect
from crossnav.algorithms.samples import unpacked
from crossnav.envs import spaces
from crossnav.envs.settings import Settings
from crossnav.perception.observation import observation_space
from crossnav.policies.film import FiLMPolicy
from crossnav.policies.weights import load_network

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")


@pytest.fixture(scope="module")
def samples():
    return collect("teacher", CollectionJob(Settings(Bodies(), "random-crowds"), 8, seed=0))


@pytest.fixture(scope="module")
def network():
    return load_network("student")[0]


def test_the_gpu_decides_as_the_processor_does(samples, network):
    observations = unpacked(samples.observations)
    here, there = (
        one.scores_of(*one.features(observations)).argmax(1).cpu()
        for one in (network, copy.deepcopy(network).cuda())
    )
    assert np.mean(here.numpy() == there.numpy()) > 0.99


def test_a_replayed_graph_trains_as_the_processor_does(samples, network, tmp_path):
    def losses(device):
        config = Config(rounds=2, steps=15, batch_size=128, learning_rate=1e-3)
        policy = FiLMPolicy(
            observation_space(motion=True), spaces.action_space("primitive"), network=copy.deepcopy(network)
        )
        cloning = DistillationBC(policy, config, configure(tmp_path, []), torch.device(device))
        buffer = Buffer(0.01, cloning.network)
        buffer.add(samples)
        for number in range(config.rounds):
            cloning.set_buffer(buffer, number)
            cloning.train()
            yield cloning.means()["loss"]

    first, second = losses("cuda")
    assert second < 0.95 * first
    assert [first, second] == pytest.approx(list(losses("cpu")), rel=0.03)
