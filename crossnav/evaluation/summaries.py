"""What an evaluation found."""

import hashlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crossnav.errors import CrossnavError
from crossnav.evaluation.episodes import Measures
from crossnav.evaluation.intervals import Estimate
from crossnav.evaluation.metrics import BARN_CAVEAT, PRIVILEGED_CAVEAT, ROUTE_CAVEAT
from crossnav.evaluation.parity import parity_notes


@dataclass
class Summary:
    """One policy under one condition.

    Attributes:
        policy: The policy's name.
        robot: The robot's name.
        scene: The scene's name.
        settings: The environment's settings that are not at their defaults, or that were varied.
        metrics: By the names in `crossnav.evaluation.metrics.METRICS`.
        latency_us: Single decisions, by percentile.
        versus: For each policy named before this one, this one's metrics less that one's.
        runs: The episodes of each of the policy's sources; it has several if it was trained several times.
        families: `metrics` for each family of worlds, if the scene has several.
        privileged: Whether the policy was given the true state.
        teacher: What its parity was measured against, if it was.
        learned_from: The teacher that it was distilled from, if it records one and parity was asked for.
    """

    policy: str
    robot: str
    scene: str
    settings: dict[str, Any]
    metrics: dict[str, Estimate]
    latency_us: dict[str, float]
    versus: dict[str, dict[str, Estimate]]
    runs: dict[str, list[Measures]] = field(repr=False)
    families: dict[str, dict[str, Estimate]] = field(default_factory=dict, repr=False)
    privileged: bool = False
    teacher: str | None = None
    learned_from: str | None = None

    def episodes(self, *outcomes: str) -> Iterator[tuple[str, Measures]]:
        """Each episode with its run's name; only those with these outcomes, if any are given."""
        for run, episodes in self.runs.items():
            yield from ((run, one) for one in episodes if not outcomes or one.outcome in outcomes)


@dataclass
class Comparison:
    """Attributes:
    summaries: One for each robot, scene, combination of settings and policy, in that order.
    robots: Each robot's descriptor, or "random".
    arguments: How the command line names each run, robot and scene that it can name.
    plan: What was asked for, with checksums of its files, by which `resume` knows the same evaluation.
    sources: By robot and scene, the Scene and the body that episodes are made from. They are not stored.
    references: Like `summaries`, for the ceiling and the floor of each suite.
    spl_basis: What SPL is measured against: "shortest", or in results of version 1 the planned "route".
    wrappers: The sensor model, as the command line names its parts, or "<Name>" where it cannot.
    """

    summaries: list[Summary]
    robots: dict[str, Any]
    arguments: dict[str, dict[str, str]]
    shield: bool = False
    deterministic: bool = True
    plan: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    sources: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False, compare=False)
    references: list[Summary] = field(default_factory=list)
    spl_basis: str = "shortest"
    wrappers: list[str] = field(default_factory=list)

    def find(self, policy: str | None = None, **condition: Any) -> Summary:
        """The one summary of this policy, `robot`, `scene` and settings.

        Returns:
            Its metrics, paired differences and episodes.

        Raises:
            CrossnavError: No summary matches, or several do.
        """
        wanted = condition if policy is None else {"policy": policy, **condition}
        found = [one for one in self.summaries if wanted.items() <= (vars(one) | one.settings).items()]
        if len(found) != 1:
            raise CrossnavError(f"{wanted} matches {len(found)} summaries; name exactly one.")
        return found[0]

    @property
    def caveats(self) -> list[str]:
        applies = {
            BARN_CAVEAT: any("barn_score" in summary.metrics for summary in self.summaries),
            PRIVILEGED_CAVEAT: any(summary.privileged for summary in self.summaries + self.references),
            ROUTE_CAVEAT: self.spl_basis == "route",
            f"Every policy saw through {', '.join(self.wrappers)}.": bool(self.wrappers),
        }
        teachers = [(one.policy, one.teacher, one.learned_from) for one in self.summaries]
        return [caveat for caveat in applies if applies[caveat]] + parity_notes(teachers)

    def errors(self) -> list[str]:
        """A sentence for each policy that failed, with the seeds and the first fault."""
        faults: dict[tuple[str, str, str], dict[int, str]] = {}
        for summary in self.summaries:
            for run, one in summary.episodes("error"):
                faults.setdefault((run, summary.robot, summary.scene), {}).setdefault(one.seed, one.message)
        return [
            f"policy '{run}' failed for {robot} in {scene} at seed {next(iter(by_seed))}"
            f"{f' and {len(by_seed) - 1} more' if len(by_seed) > 1 else ''}: {next(iter(by_seed.values()))}."
            for (run, robot, scene), by_seed in faults.items()
        ]

    def show_command(self, summary: Summary, run: str, episode: Measures) -> str:
        """What replays an episode; empty if the policy, scene or a wrapper is only a Python object."""
        names = {"runs": run, "robots": summary.robot, "scenes": summary.scene}
        typed = [self.arguments[kind].get(name, "") for kind, name in names.items()]
        if not all(typed) or episode.outcome == "unfit" or any(one.startswith("<") for one in self.wrappers):
            return ""
        policy, robot, scene = (f"./{word}" if word.startswith("-") else word for word in typed)
        words = [policy, "--robot", robot, "--scene", scene, "--seed", str(episode.seed)]
        for name, value in summary.settings.items():
            words += [f"--{name.replace('_', '-')}", str(value)] * (value is not None)
        words += [f"--wrappers={wrapper}" for wrapper in self.wrappers]
        words += ["--shield"] * self.shield + ["--stochastic"] * (not self.deterministic)
        tag = hashlib.sha256(repr(words).encode()).hexdigest()[:6]
        return shlex.join(["crossnav", "show", *words, "--out", f"seed{episode.seed}-{tag}.gif"])
