import shutil

import onnx
import pytest
import safetensors.torch

from crossnav import CrossnavError, load_policy
from crossnav.policies.card import ONNX_FILE, SHIPPED, WEIGHTS_FILE
from crossnav.policies.student import Student
from crossnav.policies.weights import load_network


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "load"), [(ONNX_FILE, Student), (ONNX_FILE, load_policy), (WEIGHTS_FILE, load_network)]
)
def test_four_kilobytes_of_zeros_are_refused_wherever_they_lie(run, name, load):
    whole, block = (run / name).read_bytes(), 4096
    load(run)
    near_the_ends = [*range(0, block, 97), *range(len(whole) - 2 * block, len(whole) - 1, 97)]
    for start in [*range(0, len(whole), 2 * block), *near_the_ends]:
        damaged = (whole[:start] + bytes(block) + whole[start + block :])[: len(whole)]
        if damaged == whole:  # Some of the graph's constants are zeros already.
            continue
        (run / name).write_bytes(damaged)
        with pytest.raises(CrossnavError, match=f"{name} is damaged"):
            load(run)


def test_a_file_that_lost_its_checksum_is_refused(run):
    model = onnx.load(run / ONNX_FILE)
    del model.metadata_props[1]
    onnx.save(model, run / ONNX_FILE)
    (run / WEIGHTS_FILE).write_bytes(safetensors.torch.save(safetensors.torch.load_file(run / WEIGHTS_FILE)))
    for load in (load_policy, load_network):
        with pytest.raises(CrossnavError, match="does not match its checksum"):
            load(run)
