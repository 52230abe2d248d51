"""As much of tf2_ros as the node calls, as on Humble. The variable TRANSFORMS holds the static transforms."""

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
        self.known, self.latest = {}, {}

    def set_transform(self, stamped, authority):
        key = f"{stamped.header.frame_id} {stamped.child_frame_id}"
        self.latest[key] = max(self.latest.get(key, stamped), stamped, key=lambda kept: kept.header.stamp.sec)

    def clear(self):
        self.latest.clear()

    def lookup_transform(self, target_frame, source_frame, time):
        assert isinstance(time, Time)
        if f"{target_frame} {source_frame}" in self.latest:
            return self.latest[f"{target_frame} {source_frame}"]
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
        node.tf_buffer = buffer
        buffer.known = json.loads(os.environ.get("TRANSFORMS", "{}"))
