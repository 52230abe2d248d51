"""unitree_ros2's Request, which no registry builds: its fields, carried as JSON in another message."""

import dataclasses
import json
import sys

from std_msgs.msg import MultiArrayDimension as Carrier


@dataclasses.dataclass(slots=True)
class RequestIdentity:
    id: int = 0
    api_id: int = 0


@dataclasses.dataclass(slots=True)
class RequestHeader:
    identity: RequestIdentity = dataclasses.field(default_factory=RequestIdentity)


def _pack(request):
    identity = request.header.identity
    assert isinstance(request.parameter, str)
    return json.dumps([identity.id, identity.api_id, request.parameter])


def _unpack(request, data):
    request.header.identity.id, request.header.identity.api_id, request.parameter = json.loads(data)


class Request(Carrier):
    __slots__ = ("header", "parameter")
    label = property(_pack, _unpack)

    def __init__(self):
        self.header, self.parameter = RequestHeader(), ""
        super().__init__(label=self.label)


# The carrier's converters check the class's name, and make what they receive by looking that name up.
Request.__module__, Request.__name__ = Carrier.__module__, Carrier.__name__
setattr(sys.modules[Carrier.__module__], Carrier.__name__, Request)
