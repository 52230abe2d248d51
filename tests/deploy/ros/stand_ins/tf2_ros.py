"""As much of tf2_ros as the node calls, knowing the transforms in the variable TRANSFORMS."""

import json
import math
import os

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self.known = {}

    def lookup_transform(self, target_frame, source_frame, time):
        assert isinstance(time, Time)
        if f"{target_frame} {source_frame}" not in self.known:
            raise TransformException(f'"{source_frame}" does not exist')
        stamped = TransformStamped()
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        shift.x, shift.y, yaw = self.known[f"{target_frame} {source_frame}"]
        turn.z, turn.w = math.sin(yaw / 2), math.cos(yaw / 2)
        return stamped


class TransformListener:
    def __init__(self, buffer, node):
        assert isinstance(node, Node)
        buffer.known = json.loads(os.environ.get("TRANSFORMS", "{}"))
