"""Evaluations that are interrupted, and policies that crash or hang."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import CrossnavError, evaluate, read_results
from crossnav.cli.main import main

ROOT = Path(__file__).parents[3]
JOURNAL = Path("out/unfinished.jsonl")
MINE = """
import ctypes, os, random, signal, threading, time
from pathlib import Path

import numpy as np

def segfault():
    import faulthandler
    faulthandler.disable()
    ctypes.string_at(0)

FAULTS = {
    "segfault": segfault,
    "exit": lambda: os._exit(0),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "sleep": lambda: time.sleep(1e6),
    "hold the GIL": lambda: ctypes.PyDLL(None).sleep(10**6),
    "interrupt": lambda: os.kill(os.getpid(), signal.SIGINT),
    "think": lambda: time.sleep(0.3),
}

def misbehave(moment):
    if Path(moment).exists():
        Path("pid").write_text(str(os.getpid()))
        FAULTS[Path(moment).read_text()]()

class Wander:
    def __init__(self):
        misbehave("loading")

    def reset(self, seed):
        self.seed, self.steps = seed, 0

    def predict(self, observation):
        self.steps += 1
        if self.steps == 3:
            with open("driven", "a") as file:
                print(self.seed, file=file)
            misbehave(f"seed {self.seed}")
        return random.randrange(1, 20)

def ahead(observation):
    if Path("goal.npy").exists() and (observation["goal"] == np.load("goal.npy")).all(-1).any():
        misbehave("batch")
    return np.ones(len(observation["goal"]), int)

ahead.batched = True
"""
COMMAND = ["evaluate", "mine.py:Wander", "teacher", "--scene=posts", "--episodes=4", "--out=out"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("mine.py").write_text(MINE)
    # A shell's background job begins with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def run(policy="mine.py:Wander", **arguments):
    return evaluate([policy, "teacher"], **{"scene": "posts", "episodes": 4} | arguments)


def outcomes(results):
    return [(one.runs, one.metrics, one.versus) for one in results.summaries]


def driven():
    seeds = [int(word) for word in Path("driven").read_text().split()]
    Path("driven").unlink()
    return seeds


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def interrupt(**arguments):
    Path("seed 2").write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        run(**arguments)
    Path("seed 2").unlink()
    assert driven() == [0, 1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("stop", "workers", "left"), [(signal.SIGKILL, 1, [2, 3]), (signal.SIGINT, 2, [2])])
def test_a_stopped_command_resumes_to_the_same_results(stop, workers, left):
    Path("seed 2").write_text("hold the GIL")
    with subprocess.Popen([sys.executable, "-m", "crossnav", *COMMAND, f"--workers={workers}"]) as process:
        try:
            wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
            wait_until(lambda: JOURNAL.read_text().count("\n") == (3 if workers == 1 else 5))
            with pytest.raises(CrossnavError, match="in use"):
                run(out="out", resume=True)
        finally:
            process.send_signal(stop)
    state = Path("/proc", Path("pid").read_text(), "cmdline")
    wait_until(lambda: not (state.exists() and state.read_text()))
    with JOURNAL.open("a") as file:
        file.write('{"condition": 0, "run": "teacher", "epi')
    Path("seed 2").unlink()
    driven()
    main([*COMMAND, "--resume"])
    assert sorted(driven()) == left
    assert outcomes(read_results("out")) == outcomes(run(policy_timeout=None))
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "episodes.csv",
        "report.html",
        "results.json",
    ]


def test_ctrl_c_keeps_episodes_with_no_folder_too(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    interrupt(workers=1)
    folder = re.search(r"2 episodes are kept; go on with --out (\S+) --resume", capsys.readouterr().err)[1]
    results = run(out=folder, resume=True, workers=1)
    assert driven() == [2, 3]
    assert run(out=folder, resume=True) == results
    assert not Path("driven").exists()
    with pytest.raises(CrossnavError, match="begun with seeds"):
        run(out=folder, resume=True, seed=1)


def test_another_evaluation_is_refused_and_loses_nothing():
    crossnav.Descriptor.load("go2").save("robot.yaml")
    same = {"out": "out", "robot": "robot.yaml", "workers": 1}
    interrupt(**same)
    before = JOURNAL.read_bytes()
    for change, message in [
        ({"resume": False}, "add --resume"),
        ({"out": None}, "no folder"),
        ({"policy": "random"}, "begun with policies"),
        ({"episodes": 5}, r"begun with seeds \['0 to 3'\]"),
        ({"scene": "clutter"}, "begun with scenes"),
        ({"dropout": 0.1}, "begun with settings"),
        ({"shield": True}, "begun with shield"),
        ({"teacher": None}, "begun with teacher"),
    ]:
        with pytest.raises(CrossnavError, match=message):
            run(**same | {"resume": True} | change)
    Path("robot.yaml").unlink()
    crossnav.Descriptor.load("b2").save("robot.yaml")
    with pytest.raises(CrossnavError, match="robot 'robot.yaml' has changed"):
        run(**same, resume=True)
    Path("mine.py").write_text(MINE.replace("(1, 20)", "(1, 9)"))
    with pytest.raises(CrossnavError, match="policy 'mine.py:Wander' has changed"):
        run(**same, resume=True)
    assert JOURNAL.read_bytes() == before


def test_a_run_that_was_trained_again_is_refused():
    shutil.copytree(ROOT / "tests/stored/policy_v1", "policy")
    evaluate("policy", episodes=1, out="out")
    shutil.copy(ROOT / "tests/stored/paper_policy_v1/policy.onnx", "policy")
    with pytest.raises(CrossnavError, match="policy 'policy' has changed"):
        evaluate("policy", episodes=1, out="out", resume=True)


def test_a_stored_unfinished_evaluation_resumes():
    shutil.copytree(ROOT / "tests/stored/unfinished_v1", "out")
    (stored,) = json.loads(JOURNAL.read_text().splitlines()[1])["episodes"]
    robot = crossnav.Descriptor(0.36, 0.4, 0.18, 0.4, 1.0, 0.5, 1.5, 0.35, 8.0)
    first, second = evaluate("random", robot, "posts", 2, out="out", resume=True).find().runs["random"]
    assert vars(first) == stored
    assert second.seed == 1 and second.steps


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("segfault", None, "crashed .Segmentation fault"),
        ("exit", 1, "exited with status 0"),
        ("kill", 2, "crashed .Killed"),
        ("sleep", 1, "it hung"),
        ("hold the GIL", 2, "it hung"),
    ],
)
def test_a_crash_or_a_hang_costs_one_episode(fault, workers, message):
    sound = outcomes(run(policy_timeout=None))
    Path("seed 1").write_text(fault)
    results = run(workers=workers, out="out", **({"policy_timeout": 3} if "hung" in message else {}))
    (error,) = results.errors()
    assert re.search(f"'mine.py:Wander' failed .* at seed 1: .*{message}", error)
    found, wanted = results.find("mine.py:Wander").runs["mine.py:Wander"], sound[0][0]["mine.py:Wander"]
    assert [one == other for one, other in zip(found, wanted, strict=True)] == [True, False, True, True]
    assert outcomes(results)[1][:2] == sound[1][:2]


def test_a_crash_in_a_batch_costs_one_episode():
    sound = run("mine.py:ahead").find("mine.py:ahead").runs["mine.py:ahead"]
    np.save("goal.npy", gym.make(crossnav.ENV_ID, scene="posts").reset(seed=2)[0]["goal"])
    Path("batch").write_text("segfault")
    found = run("mine.py:ahead").find("mine.py:ahead").runs["mine.py:ahead"]
    assert [one == other for one, other in zip(found, sound, strict=True)] == [True, True, False, True]


@pytest.mark.parametrize("fault", ["segfault", "sleep"])
def test_a_fault_in_loading_costs_only_that_policy(fault):
    Path("loading").write_text(fault)
    with pytest.raises(SystemExit, match="'mine.py:Wander' failed .* seed 0 and 3 more: .* while loading"):
        main([*COMMAND, "--policy-timeout=2"])
    assert read_results("out").find("teacher").metrics["success"].value == 1


def test_slow_decisions_and_compiling_are_no_hang():
    def compiles(observation):
        from numba.core.compiler_lock import global_compiler_lock

        if not Path("compiled").exists():
            with global_compiler_lock:
                time.sleep(3)
            Path("compiled").touch()
        return 1

    for seed in range(4):
        Path(f"seed {seed}").write_text("think")
    assert not evaluate([compiles, "mine.py:Wander"], episodes=4, policy_timeout=2, workers=1).errors()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_policy_that_cannot_be_pickled_is_guarded_too():
    script = """
import crossnav, os, threading
lock = threading.Lock()
crossnav.evaluate("student", episodes=1)
print(*crossnav.evaluate(["student", lambda observation: os._exit(7 + lock.locked())], episodes=1).errors())
"""
    assert "exited with status 7" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_process_with_threads_hands_over_what_was_set_in_the_policys_module(monkeypatch):
    Path("tuned.py").write_text("ACTION = -1\ndef act(observation): return ACTION")
    monkeypatch.syspath_prepend(".")
    import tuned

    tuned.ACTION = 1
    thread = threading.Thread(target=(done := threading.Event()).wait)
    thread.start()
    try:
        guarded = evaluate(tuned.act, episodes=1)
    finally:
        done.set()
        thread.join()
    assert not guarded.errors()
    assert outcomes(guarded) == outcomes(evaluate(tuned.act, episodes=1, policy_timeout=None))
