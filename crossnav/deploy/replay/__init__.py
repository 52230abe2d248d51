"""Running a Navigator on a recorded bag."""

from crossnav.deploy.replay.runner import read_replay

__all__ = ["read_replay"]
