"""Running ROS 2 processes where they can reach no robot."""

import shutil
import subprocess

# Fast DDS also talks through /dev/shm, which a network namespace does not separate.
_PREPARE = 'ip link set lo up && mount -t tmpfs none /dev/shm && exec "$@"'
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
ISOLATED += ["sh", "-c", _PREPARE, "sh", "env", "ROS_LOCALHOST_ONLY=1", "ROS_LOG_DIR=/dev/shm"]
"""Put before a command, it gives that command and its children a network of loopback alone."""


def can_isolate() -> bool:
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*ISOLATED, "true"], capture_output=True, check=False).returncode == 0
