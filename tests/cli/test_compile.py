import subprocess
import sys

# A kernel that the command missed takes numba's lock, whether it is then compiled or read from the cache.
PROGRAM = """
import math
import gymnasium as gym
from numba.core import event
import crossnav
from crossnav.cli.main import main

main(["compile", "navigator"])
with event.install_recorder("numba:compiler_lock") as on_robot:
    for policy in (None, "teacher"):
        scan = crossnav.Scan([4.0] * 720, -2.36, 0.0065, stamp=0.0)
        crossnav.Navigator("jackal", policy).step(scan, (3, 1, math.pi), (0, 0, 0), now=0)
main(["compile", "evaluation"])
with event.install_recorder("numba:compiler_lock") as on_cluster:
    gym.make(crossnav.ENV_ID, descriptor="random", people=2, dropout=0.1).reset(seed=1)
    scenes = ["overhangs", "random-crowds", "frontier"]
    crossnav.evaluate(["student", "teacher", "dwa"], "jackal", scenes, 1, guidance="scans", workers=1)
print(len(on_robot.buffer), len(on_cluster.buffer))
"""


def test_nothing_is_left_to_compile_after_the_command():
    lines = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert [line.split(":")[0] for line in lines] == ["navigator", "evaluation", "0 0"]
