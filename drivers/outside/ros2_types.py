"""ROS 2's message types, under the names that they have in DDS. Importing this needs Cyclone DDS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cyclonedds.idl import make_idl_struct
from cyclonedds.idl import types as idl

# Its subscripts are values, which a type checker would take for types.
_array: Any = idl.array
_sequence: Any = idl.sequence


@dataclass
class Undecoded:
    """A sample as the CDR that came, so that it can be measured, or dropped, before any work is done on it."""

    cdr: bytes
    sample_info: Any = None


def _struct(package: str, name: str, /, **fields: Any) -> Any:
    return make_idl_struct(name, f"{package}::msg::dds_::{name}_", fields)


_doubles = _sequence[idl.float64]
_covariance = _array[idl.float64, 9]
Time = _struct("builtin_interfaces", "Time", sec=idl.int32, nanosec=idl.uint32)
Header = _struct("std_msgs", "Header", stamp=Time, frame_id=str)
Vector3 = _struct("geometry_msgs", "Vector3", **dict.fromkeys("xyz", idl.float64))
Quaternion = _struct("geometry_msgs", "Quaternion", **dict.fromkeys("xyzw", idl.float64))
Dimension = _struct("std_msgs", "MultiArrayDimension", label=str, size=idl.uint32, stride=idl.uint32)
Layout = _struct("std_msgs", "MultiArrayLayout", dim=_sequence[Dimension], data_offset=idl.uint32)

Twist = _struct("geometry_msgs", "Twist", linear=Vector3, angular=Vector3)
Float64MultiArray = _struct("std_msgs", "Float64MultiArray", layout=Layout, data=_doubles)
JointState = _struct(
    "sensor_msgs",
    "JointState",
    header=Header,
    name=_sequence[str],
    position=_doubles,
    velocity=_doubles,
    effort=_doubles,
)
Imu = _struct(
    "sensor_msgs",
    "Imu",
    header=Header,
    orientation=Quaternion,
    orientation_covariance=_covariance,
    angular_velocity=Vector3,
    angular_velocity_covariance=_covariance,
    linear_acceleration=Vector3,
    linear_acceleration_covariance=_covariance,
)

TYPES: Mapping[str, Any] = {each.__name__: each for each in (JointState, Imu, Twist, Float64MultiArray)}
DECODERS = {name: each.deserialize for name, each in TYPES.items()}
for _type in TYPES.values():
    _type.deserialize = Undecoded  # which a reader calls for each sample
