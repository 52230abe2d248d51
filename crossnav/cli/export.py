"""`crossnav export`: a run's weights as ONNX."""

from pathlib import Path

import tyro

from crossnav.cli.options import needing_extra
from crossnav.outputs import write_new


def run(folder: tyro.conf.Positional[str], out: Path) -> None:
    """Write a run's policy as one ONNX file, which needs no torch to run.

    Args:
        folder: A run of `crossnav distill`, finished or not, or "student" for the shipped weights.
        out: The new file.
    """
    with needing_extra("sb3"):
        from crossnav.policies.export import to_onnx
        from crossnav.policies.weights import load_network

    content = to_onnx(*load_network(folder))
    write_new(out, content)
    print(f"Wrote {out} ({len(content) / 1000:,.0f} kB).")
