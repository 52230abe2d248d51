"""`ros2 run crossnav_nav2 controller`, which is `crossnav ros`."""

import sys


def main() -> None:
    try:
        from crossnav.cli.main import main as crossnav
    except ImportError as error:
        sys.exit(f"{sys.executable} lacks crossnav ({error}); build with the Python that has it installed.")
    crossnav(["ros", *sys.argv[1:]])
