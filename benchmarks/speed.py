"""Every published speed figure, one benchmark after another: `make benchmarks`. Keep the machine idle."""

import subprocess
import sys
from pathlib import Path

import tyro

HERE = Path(__file__).resolve().parent
MAPS = HERE.parents[1] / "shared" / "data" / "maps"
LOOPBACK_ONLY = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def main(peers: Path, only: tuple[str, ...] = ()) -> None:
    """Run the benchmarks.

    Args:
        peers: The Python of an environment with jaxmarl and ir-sim.
        only: Some of simulator, planners, navigator, commands, features, physics, cluster and ros.
    """
    has_maps = MAPS.is_dir()
    benchmarks = {
        "simulator": [
            "--peers",
            peers,
            *(["--map", MAPS / "ipa_production_plant/map.yaml"] if has_maps else []),
        ],
        "planners": [],
        "navigator": [],
        "commands": [],
        "features": [],
        "physics": ["mujoco", "--parts", "speed"],
        "cluster": [],
        "ros": [MAPS / "aws_warehouse/map.yaml"],
    }
    failed = []
    for name in only or benchmarks:
        print(f"\n== {name}", flush=True)
        command = [sys.executable, HERE / f"{name}.py", *benchmarks[name]]
        if subprocess.run([*(LOOPBACK_ONLY if name == "cluster" else ()), *command]).returncode:
            failed.append(name)
    sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    tyro.cli(main)
