"""`crossnav export`: a run's weights as ONNX."""

from pathlib import Path

import tyro

from crossnav.cli.options import needing_extra
from crossnav.files import read_bytes
from crossnav.outputs import write_new
from crossnav.policies.card import MAX_POLICY_BYTES, ONNX_FILE


def run(folder: tyro.conf.Positional[str], out: Path) -> None:
    """Write a run's policy as one ONNX file, which needs no torch to run.

    Args:
        folder: A run of `crossnav distill`, finished or not, or "student" for the shipped weights.
        out: The new file.
    """
    with needing_extra("sb3"):
        from crossnav.policies.export import to_onnx
        from crossnav.policies.weights import load_network, read_card, run_folder

    # The code of a user's own module is not in the run, whose every round is exported for that reason.
    is_own = not read_card(folder).architecture
    content = (
        read_bytes(run_folder(folder) / ONNX_FILE, MAX_POLICY_BYTES)
        if is_own
        else to_onnx(*load_network(folder))
    )
    write_new(out, content)
    print(f"Wrote {out} ({len(content) / 1000:,.0f} kB).")
