import dataclasses
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from imitation.algorithms import bc, dagger

from crossnav import CrossnavError, Descriptor
from crossnav.algorithms.cloning import DistillationBC
from crossnav.algorithms.config import Config
from crossnav.algorithms.dagger import ParallelDAgger
from crossnav.algorithms.distill import distill, read_metrics, stored_config
from crossnav.algorithms.study import config_of_study
from crossnav.cli.main import main
from crossnav.outputs import claimed
from crossnav.policies.student import Student

ROOT = Path(__file__).parents[2]
# Its buffer overflows, so that resuming has to leave old states out.
TINY = Config(
    rounds=4, episodes=6, steps=25, batch_size=128, memory=0.002, validation_episodes=1, final_episodes=1
)
BRIEF = [
    "--rounds=1",
    "--episodes=1",
    "--steps=2",
    "--final-episodes=0",
    "--validation-episodes=1",
    "--workers=1",
]


def weights(folder):
    return (folder / "policy.safetensors").read_bytes()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distill") / "é run"
    distill(folder, TINY, workers=1, device="cpu", progress=False)
    return folder


def test_it_is_built_on_imitation():
    assert issubclass(ParallelDAgger, dagger.DAggerTrainer)
    assert issubclass(DistillationBC, bc.BC)


def test_a_run_leaves_its_files(run):
    names = {"config.json", "learning_curve.png", "metrics.json", "policy.json", "policy.onnx"}
    assert {path.name for path in run.glob("[a-z]*")} == names | {"policy.safetensors", "tensorboard"}
    metrics = read_metrics(run)
    assert [record["round"] for record in metrics["rounds"]] == [1, 2, 3, 4]
    assert metrics["standard"]["go2"]["parity"]["value"] > 0.1
    assert stored_config(run) == TINY


def test_a_killed_run_with_two_workers_resumes_to_the_same_weights(run, tmp_path):
    command = [
        "distill",
        f"--out={tmp_path}",
        f"--config={run / 'config.json'}",
        "--workers=2",
        "--device=cpu",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "crossnav", *command], cwd=ROOT, start_new_session=True
    ) as process:
        while not read_metrics(tmp_path) and process.poll() is None:
            time.sleep(0.01)
        with pytest.raises(CrossnavError, match="in use"):
            distill(tmp_path, resume=True)
        os.killpg(process.pid, signal.SIGKILL)
    before = read_metrics(tmp_path)
    assert "standard" not in before
    after = distill(tmp_path, resume=True, workers=1, device="cpu", progress=False)
    assert after["rounds"][: len(before["rounds"])] == before["rounds"]
    assert weights(tmp_path) == weights(run)


def test_a_failed_write_loses_only_its_round(run, tmp_path, monkeypatch):
    def sync_until_full(_):
        if len(read_metrics(tmp_path).get("rounds", ())) == 3:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(CrossnavError, match="No space"):
        patch.setattr(os, "fsync", sync_until_full)
        distill(tmp_path, TINY, workers=1, device="cpu", progress=False)
    assert not list(tmp_path.rglob("*.partial"))
    assert not (tmp_path / "checkpoint" / "set-0000.npy").exists()
    distill(tmp_path, resume=True, workers=1, device="cpu", progress=False)
    assert weights(tmp_path) == weights(run)


def test_nothing_is_overwritten(run, tmp_path):
    before = weights(run)
    with pytest.raises(CrossnavError, match="--resume"):
        distill(run, TINY)
    with pytest.raises(CrossnavError, match="begun with seed 0"):
        distill(run, dataclasses.replace(TINY, seed=1), resume=True)
    assert distill(run, resume=True) == read_metrics(run)
    assert weights(run) == before
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CrossnavError, match="other files"), claimed(tmp_path, "config.json", resume=True):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_unknown_teacher_leaves_the_folder_free(tmp_path):
    with pytest.raises(SystemExit, match="nobody"):
        main(["distill", f"--out={tmp_path}", "--teacher=nobody"])
    assert stored_config(tmp_path) is None


def test_the_command_in_a_refusal_trains_a_policy_that_accepts_the_body(run, tmp_path, monkeypatch):
    wide = dataclasses.replace(Descriptor.load("go2"), half_width=0.76, max_range=40)
    with pytest.raises(CrossnavError, match="half_width is 0.76") as refusal:
        Student(run).check_body(wide)
    monkeypatch.chdir(tmp_path)
    main(shlex.split(str(refusal.value).partition("with: crossnav ")[2]) + BRIEF)
    Student("my-policy").check_body(wide)
    with pytest.raises(CrossnavError, match="outside"):
        Student("my-policy").check_body("go2")


def test_init_starts_from_a_runs_weights(run, tmp_path):
    main(["distill", f"--out={tmp_path}", f"--init={run}", "--learning-rate=0", *BRIEF])
    assert weights(tmp_path) == weights(run)


def test_export_repeats_the_runs_policy(run, tmp_path):
    main(["export", str(run), f"--out={tmp_path / 'copy.onnx'}"])
    assert (tmp_path / "copy.onnx").read_bytes() == (run / "policy.onnx").read_bytes()
    with pytest.raises(SystemExit, match="exists already"):
        main(["export", str(run), f"--out={tmp_path / 'copy.onnx'}"])


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['torch'] = None; from crossnav.cli.main import main; main(['distill'])"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert (
        result.stderr
        == 'crossnav distill: torch is not installed; run pip install ".[train]" in crossnav\'s checkout.\n'
    )


def test_stored_metrics_open(tmp_path):
    shutil.copy(ROOT / "tests" / "stored" / "run_metrics_v1.json", tmp_path / "metrics.json")
    metrics = read_metrics(tmp_path)
    assert np.diff([metrics["standard"]["go2"]["parity"][key] for key in ("low", "value", "high")]).min() > 0


def test_the_study_reports_each_variant_and_resumes(tmp_path):
    budget = ["--rounds=1", "--episodes=1", "--steps=20", "--batch-size=64", "--test-episodes=1", "--seeds=2"]
    budget += ["--validation-episodes=1"]
    command = ["study", f"--out={tmp_path}", *budget, "--workers=1", "--variants", "default", "b2-held-out"]
    main(command)
    report, runs = (tmp_path / "study.md").read_text(), tmp_path / "runs"
    assert all(report.count(f"| {name} |") == 7 for name in ("default", "b2-held-out", "throttled-teacher"))
    assert stored_config(runs / "b2-held-out-1").hold_out == "b2"
    assert weights(runs / "default-0") != weights(runs / "default-1")
    written = (runs / "default-0" / "policy.onnx").stat().st_mtime_ns
    (tmp_path / "study.md").unlink()
    main(command)
    assert (tmp_path / "study.md").read_text() == report
    assert (runs / "default-0" / "policy.onnx").stat().st_mtime_ns == written
    with pytest.raises(SystemExit, match="begun with throttle"):
        main([*command, "--throttle=3"])


@pytest.mark.parametrize("name", ["checkpoint_v1", "checkpoint_v2"])
def test_a_stored_unfinished_run_resumes_and_keeps_its_first_round(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / name, tmp_path / "run")
    (first,) = read_metrics(folder)["rounds"]
    metrics = distill(folder, resume=True, workers=1, device="cpu", progress=False)
    assert metrics["rounds"][0] == first
    assert [record["round"] for record in metrics["rounds"]] == [1, 2]
    assert metrics["rounds"][1]["samples"] > first["samples"]
    assert "go2" in metrics["standard"]
    Student(folder).check_body("go2")


def test_a_stored_study_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "study_v1", tmp_path / "study")
    budget = "--rounds 1 --episodes 2 --states-per-episode 4 --steps 20 --batch-size 32 --width 8"
    budget += " --option-width 8 --validation-episodes 1 --final-episodes 1 --seeds 1 --test-episodes 1"
    command = ["study", f"--out={folder}", *budget.split(), "--workers=1", "--variants", "default"]
    with pytest.raises(SystemExit, match="begun with steps 20"):
        main([*command, "--steps=21"])
    main(command)
    assert (folder / "study.md").read_text().count("| default |") == 7


def test_a_stored_study_of_version_2_gives_its_settings():
    config = config_of_study(ROOT / "tests" / "stored" / "study_v2")
    assert (config.steps, config.scenes.texts(), config.architecture.form) == (20, ["random"], "lookahead")
