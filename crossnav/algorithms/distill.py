"""The main job: train, evaluate and export a student."""

import json
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import loky
import torch
from imitation.util import logger as imitation_logger
from torch import nn
from tqdm import tqdm

from crossnav.algorithms.cloning import DistillationBC
from crossnav.algorithms.config import FORMAT_VERSION, Config, migrated
from crossnav.algorithms.curriculum import bodies_of, check_mixes
from crossnav.algorithms.dagger import ParallelDAgger
from crossnav.algorithms.fine_tuning import fine_tune
from crossnav.algorithms.rollouts import CollectionJob, collect
from crossnav.envs import spaces
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.envs.settings import Settings
from crossnav.errors import CrossnavError, require_choice
from crossnav.evaluation.comparison import evaluate
from crossnav.evaluation.conditions import load_robot
from crossnav.evaluation.plots import picture_of, plot_intervals
from crossnav.evaluation.results import Results
from crossnav.evaluation.workers import Workers, open_workers
from crossnav.files import read_stored
from crossnav.outputs import claimed, require_same, write_atomically
from crossnav.perception.observation import observation_space
from crossnav.policies.card import ONNX_FILE
from crossnav.policies.export import to_onnx
from crossnav.policies.film import FiLMPolicy
from crossnav.policies.forms.own import OwnNetwork
from crossnav.policies.labeller import Labeller
from crossnav.policies.loading import recorded_name
from crossnav.policies.student import Student
from crossnav.policies.weights import load_network, new_network, stored_files
from crossnav.user_code import import_attribute

METRICS_VERSION = 1
CONFIG_FILE, METRICS_FILE, CURVE_FILE = "config.json", "metrics.json", "learning_curve.png"
CHECKPOINT_FOLDER = "checkpoint"
_SHOWN = ("success", "parity", "switch_parity")


def distill(
    out: str | os.PathLike,
    config: Config | None = None,
    *,
    teacher: Any = None,
    student: Any = None,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "auto",
    cuda_graph: bool = True,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a student into the folder `out`, and return the content of its metrics.json.

    Args:
        config: Default: that of the run being resumed, or the `quick` preset.
        teacher: An object that `load_policy` takes, in place of the configuration's teacher.
        student: A torch module from a dict of batched observation tensors to (n, 44) logits, or its class.
        resume: Go on from the last round that `out` holds.
        workers: Processes for rollouts and evaluation. Default: one a core.
        ray: The address of a Ray cluster to use in their place.
        device: "cpu", "cuda", or "auto" for a GPU when there is one.
        cuda_graph: As for `DistillationBC`.
        progress: Show progress bars, a line for each round, and the final table.

    Returns:
        Each round's losses and results under "rounds", and the last results under "standard".

    Raises:
        CrossnavError: For a bad setting, a teacher or student that fails, or a folder that is in use.
    """
    folder, place = Path(out).expanduser(), choose_device(device)
    with claimed(folder, CONFIG_FILE, resume) as begun, ExitStack() as stack:
        config = _settle(folder, config, {"teacher": teacher, "student": student}, begun)
        if "standard" in (metrics := read_metrics(folder)):
            shutil.rmtree(folder / CHECKPOINT_FOLDER, ignore_errors=True)
            return metrics
        teacher = config.teacher if teacher is None else teacher
        pool = stack.enter_context(open_workers(ray, loky.cpu_count() if workers is None else workers))
        cores = pool.count if ray is None else loky.cpu_count()
        stack.enter_context(_torch_settings(config.seed, cores, place))
        policy = _new_policy(config, config.student if student is None else student, with_init=not metrics)
        try_teacher(config, teacher)
        to_onnx(policy.network)  # One that cannot be exported is refused before it is trained.
        write_atomically(folder / CONFIG_FILE, config.to_json().encode())

        logger = imitation_logger.configure(folder / "tensorboard", ["tensorboard"])
        stack.callback(logger.close)
        cloning = DistillationBC(policy, config, logger, place, cuda_graph)
        trainer = ParallelDAgger(cloning, teacher, pool, folder / CHECKPOINT_FOLDER)
        if not trainer.restore() and metrics:
            raise CrossnavError(f"{folder} has lost its checkpoint; start a new run with --init {folder}.")
        evaluate_on = partial(_evaluate, trainer, Labeller(teacher), pool)
        _train(trainer, folder, evaluate_on, progress)
        tuning = {}
        if config.fine_tuning_steps:
            tuning["fine_tuning"] = fine_tune(trainer, evaluate_on, progress)

        final = evaluate_on("standard", config.final_episodes, dropout=[0.0, 0.1])
        write_atomically(folder / CURVE_FILE, _learning_curve(trainer.history))
        metrics = _publish(trainer, folder, standard=_by_robot(final), **tuning)
        shutil.rmtree(folder / CHECKPOINT_FOLDER)
        if progress and final:
            print(final)
        return metrics


def try_teacher(config: Config, teacher: Any) -> None:
    """Drive one episode, to find a faulty teacher before a folder is taken and to compile for all workers."""
    check_mixes(config)
    settings = Settings(bodies_of(config).source, guidance="scans", backend=config.backend)
    collect(teacher, CollectionJob(settings, episodes=1, seed=0))


def stored_config(folder: Path) -> Config | None:
    """The configuration of the run in a folder."""
    if not (folder / CONFIG_FILE).exists():
        return None
    stored = read_stored(folder / CONFIG_FILE, FORMAT_VERSION, "configuration of a run")
    return Config().updated(migrated(stored))


def read_metrics(folder: Path) -> dict[str, Any]:
    """A run's "rounds" so far and, once it has finished, its results on "standard"."""
    path = folder / METRICS_FILE
    return read_stored(path, METRICS_VERSION, "metrics of a run") if path.exists() else {}


def _settle(folder: Path, config: Config | None, given: dict[str, Any], begun: bool) -> Config:
    """The configuration to run. A resumed run keeps its own."""
    stored = stored_config(folder) if begun else None
    config = config or stored or Config()
    config = config.updated({field: recorded_name(one) for field, one in given.items() if one is not None})
    require_same(folder, (stored or config).to_dict(), config.to_dict())
    return config


def choose_device(device: str) -> torch.device:
    require_choice("device", device, ("auto", "cpu", "cuda"))
    if device == "cuda" and not torch.cuda.is_available():
        raise CrossnavError("device is cuda, but torch finds no GPU; use cpu, or install torch for CUDA.")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def _torch_settings(seed: int, cores: int, device: torch.device) -> Iterator[None]:
    """Seed torch and leave most cores to the workers, then put all back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(max(cores // 2, 1), 8) if device.type == "cpu" else 1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _new_policy(config: Config, student: Any, with_init: bool) -> FiLMPolicy:
    """The student before this run has trained it. A resumed run no longer needs `init`."""
    architecture, own = config.architecture, None
    if student is not None:
        student = import_attribute(student, "student") if isinstance(student, str) else student
        own = OwnNetwork(student() if callable(student) and not isinstance(student, nn.Module) else student)
        own.check(NavigationVecEnv(3, descriptor="random").reset(), architecture.head)
        if own.state_size and config.fine_tuning_steps:
            raise CrossnavError("fine_tuning_steps runs PPO, which carries no state; leave it at 0.")
    network = (
        load_network(config.init, own)[0] if config.init and with_init else own or new_network(architecture)
    )
    if not own and network.architecture != architecture:
        raise CrossnavError(
            f"init has another architecture, {network.architecture}; use that one, or leave init out."
        )
    return FiLMPolicy(observation_space(motion=True), spaces.action_space(architecture.head), network=network)


def _train(trainer: ParallelDAgger, folder: Path, evaluate_on: Callable[..., Any], progress: bool) -> None:
    config, done, sets = trainer.config, trainer.round_num, len(trainer.sizes)
    bar = partial(tqdm, None, disable=None if progress else True, leave=False, smoothing=0)
    with (
        bar("episodes", config.rounds * config.episodes, initial=sets * config.episodes) as episodes,
        bar("gradient steps", config.rounds * config.steps, initial=done * config.steps) as steps,
    ):
        while trainer.round_num < config.rounds:
            began = time.perf_counter()
            trainer.run_round(episodes.update, steps.update)
            if not math.isfinite((training := trainer.bc_trainer.means())["loss"]):
                raise CrossnavError("the loss is no longer a number; begin anew with a lower learning_rate.")
            validation = _by_robot(evaluate_on("validation", config.validation_episodes))
            record = {
                "round": trainer.round_num,
                "samples": trainer.buffer.added,
                "seconds": round(time.perf_counter() - began, 1),
                "training": training,
                "validation": validation,
            }
            trainer.history.append(record)
            trainer.save_trainer()
            _publish(trainer, folder)
            for robot, metrics in validation.items():
                for name, estimate in metrics.items():
                    trainer.logger.record(f"validation {robot}/{name}", estimate["value"])
            trainer.logger.dump(trainer.round_num * config.steps)
            if progress:
                tqdm.write(_as_line(record, config.rounds))


def _evaluate(
    trainer: ParallelDAgger, expert: Any, pool: Workers, scene: Any, episodes: int, **settings: Any
) -> Results | None:
    if not episodes:
        return None
    robot, robots = trainer.config.robot, ["go2", "b2", "random"]
    if robot:
        robots = [load_robot(robot) if robot.startswith("{") else robot]
    if trainer.config.backend != "kinematic":
        settings["backend"] = trainer.config.backend
    policies = {"student": Student(trainer.exported())}
    if wrappers := trainer.config.wrappers.choices:
        settings["wrappers"] = wrappers
    return evaluate(policies, robots, scene, episodes, workers=pool, **{"teacher": expert} | settings)


def _by_robot(results: Results | None) -> dict[str, Any]:
    return {
        one.robot + (f", dropout {level:g}" if (level := one.settings.get("dropout")) else ""): {
            name: estimate._asdict() for name, estimate in one.metrics.items()
        }
        for one in (results.summaries if results else ())
    }


def _publish(trainer: ParallelDAgger, folder: Path, **more: Any) -> dict[str, Any]:
    """Write the weights, and last the metrics, which say how far the run has come."""
    for name, content in stored_files(trainer.bc_trainer.network, trainer.card).items():
        write_atomically(folder / name, content)
    write_atomically(folder / ONNX_FILE, trainer.exported())
    metrics = {"version": METRICS_VERSION, "rounds": trainer.history, **more}
    write_atomically(folder / METRICS_FILE, json.dumps(metrics, indent=1).encode() + b"\n")
    return metrics


def _as_line(record: dict[str, Any], rounds: int) -> str:
    heading = "round {round}/{rounds}: {seconds:.0f} s, {samples:,} states, loss {training[loss]:.3f}"
    parts = [heading.format(rounds=rounds, **record)]
    for robot, metrics in record["validation"].items():
        shown = [name for name in _SHOWN if name in metrics]
        parts.append(f"{robot} " + " ".join(f"{name} {metrics[name]['value']:.1%}" for name in shown))
    return " | ".join(parts).replace("switch_parity", "switch")


def _learning_curve(history: list[dict[str, Any]]) -> bytes:
    """The validation metrics, with their intervals, and the loss, by round."""
    series: dict[str, Any] = {robot: {} for robot in history[-1]["validation"]}
    for record in history:
        for robot, metrics in record["validation"].items():
            series[robot][record["round"]] = {name: list(one.values()) for name, one in metrics.items()}
    figure = plot_intervals(series, _SHOWN, "Round", spare=1)
    figure.axes[-1].plot(
        [one["round"] for one in history], [one["training"]["loss"] for one in history], "k.-"
    )
    figure.axes[-1].set_title("Training loss")
    return picture_of(figure)
