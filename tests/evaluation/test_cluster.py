"""A real two-node Ray cluster, in a network namespace that has only loopback."""

import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import crossnav
from crossnav.evaluation.workers import open_workers

ROOT = Path(__file__).parents[2]
ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(tmp_path):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("ray is not installed")
    if sys.platform != "linux" or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("unshare cannot make a network namespace here")
    paths = os.pathsep.join([str(ROOT), str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH", "")])
    command = [*ISOLATED, sys.executable, __file__]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "killed").exists()


class DiesOnce:
    """The teacher, but the first worker to make 50 decisions is killed."""

    batched = True

    def __init__(self):
        self.teacher, self.calls = crossnav.load_policy("teacher"), 0
        self.action_space, self.driver, self.mark = (
            self.teacher.action_space,
            os.getpid(),
            Path("killed").resolve(),
        )

    def predict(self, observation):
        self.calls += 1
        if os.getpid() != self.driver and self.calls == 50 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.teacher.predict(observation)


class Faulty:
    def reset(self, seed):
        self.seed = seed

    def predict(self, observation):
        if self.seed == 1:
            os._exit(3)
        while self.seed == 2:
            pass
        return 1


def node_of(_):
    import time

    import ray

    time.sleep(0.2)
    return ray.get_runtime_context().get_node_id()


def on_the_cluster():
    from cluster import two_nodes

    from crossnav.cli.main import main

    def outcomes(results):
        return [(one.runs, one.metrics, one.versus) for one in results.summaries]

    policies = {"dies": DiesOnce(), "random": "random"}
    with two_nodes() as address:
        # The nodes were started in another folder.
        os.chdir(tempfile.mkdtemp(dir=Path.cwd()))
        Path("mine.py").write_text(
            "from random import randrange\nwander = lambda observation: randrange(1, 20)"
        )
        with open_workers(address) as workers:
            spread = crossnav.evaluate(policies, scene="posts", episodes=61, dropout=0.1, workers=workers)
            assert len(set(workers.map(node_of, range(60)))) == workers.count == 2
            faulty = crossnav.evaluate(Faulty, episodes=3, workers=workers, policy_timeout=5)
            assert [one.message for _, one in faulty.find().episodes()] == [
                "",
                "its process exited with status 3",
                "it hung",
            ]
            with pytest.raises(ZeroDivisionError):
                list(workers.map(lambda job: 1 / job, [1, 0]))
        main(["evaluate", "mine.py:wander", "--episodes", "4", "--ray", address, "--out", "spread"])
    assert outcomes(spread) == outcomes(
        crossnav.evaluate(policies, scene="posts", episodes=61, dropout=0.1, workers=1)
    )
    assert outcomes(crossnav.read_results("spread")) == outcomes(
        crossnav.evaluate("mine.py:wander", episodes=4)
    )
    with pytest.raises(crossnav.CrossnavError, match="no Ray cluster answers"):
        crossnav.evaluate("random", ray=address)


if __name__ == "__main__":
    on_the_cluster()
