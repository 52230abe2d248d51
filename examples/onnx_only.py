"""Drive with the exported file alone: crossnav export student --out policy.onnx

The `Driver` needs only onnxruntime and numpy. The environment stands in for a robot.
"""

import sys

import numpy as np
import onnxruntime


class Driver:
    def __init__(self, path: str, descriptor: np.ndarray) -> None:
        self.session, self.descriptor, self.previous = onnxruntime.InferenceSession(path), descriptor, 0

    def step(self, ranges: np.ndarray, goal: np.ndarray, twist: np.ndarray) -> np.ndarray:
        """From 128 ranges, (distance, bearing) and the measured twist, to the twist to send."""
        inputs = {"ranges": ranges, "goal": goal, "twist": twist, "descriptor": self.descriptor}
        inputs["velocities"] = np.zeros((128, 2))  # All stands still.
        feed = {name: np.array([value], np.float32) for name, value in inputs.items()}
        scores, command = self.session.run(None, feed | {"previous": np.array([self.previous], np.int64)})
        self.previous = scores.argmax()
        return command[0]


def main(path: str = "policy.onnx") -> bool:
    import gymnasium as gym

    env = gym.make("crossnav:CrossEmbodimentNav-v0", descriptor="go2", scene="standard", action_mode="twist")
    (seen, info), ended = env.reset(seed=0), [False]
    driver, limits = Driver(path, seen["descriptor"]), seen["descriptor"][4:7]
    while not any(ended):
        seen, _, *ended, info = env.step(driver.step(seen["ranges"], seen["goal"], seen["twist"]) / limits)
    print(f"Arrived: {info['is_success']}, after {info['time']:.1f} s.")
    return info["is_success"]


if __name__ == "__main__":
    main(*sys.argv[1:])
