"""The blocks that subscribe and publish to ROS 2 topics."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...runtime import Elements, Input, Invalid, Names, Param, Signal, Text
from ...runtime.authoring import Value
from ...runtime.document import Node
from ...runtime.errors import count_of, suggest
from ...runtime.netlist import Endpoint, Link, Receiver, Sender
from ...runtime.units import Units, clash, compact, show_units, si_unit
from .dds import Publisher, Subscription
from .paths import MOST_VALUES, with_element_names
from .ros2_messages import (
    ARRAY,
    JOINT_STATE,
    MESSAGES,
    QUANTITIES,
    VECTORS,
    ArrayLayout,
    JointLayout,
    Layout,
    VectorLayout,
    components,
)

TOPIC = re.compile(r"(/[A-Za-z_][A-Za-z0-9_]*)+")
LONGEST_TOPIC = 247  # DDS takes 255 characters, of which ROS keeps 8 for its prefixes
MOST_DOMAIN = 232


class Fields(Names):
    """Components like `linear.x`, where a vector's name stands for all of its own."""

    def read(self, node: Node) -> Value:
        vectors = {vector: components(vector) for message in VECTORS.values() for vector in message}
        fields = [field for item in node.listed() for field in vectors.get(item.text(), [item.text()])]
        if not fields or len(set(fields)) < len(fields):
            raise Invalid("expected one or more fields, each of them once. Correct it.")
        return Value(tuple(fields))


class TopicBlock(Endpoint):
    """The base of `ros2_in` and `ros2_out`: a topic, its type and its domain."""

    topic = Text(doc="Its name, like /cmd_vel.")
    message = Text(choices=MESSAGES, doc="Its type.")
    joints = Names("n", doc="Of a JointState: the joints, which are matched by name.")
    fields = Fields("n", doc="Of a Twist or an Imu: vectors like angular_velocity, or components like linear.x.")
    domain = Param(default=0, integer=True, min=0, max=MOST_DOMAIN, doc="The other nodes' ROS_DOMAIN_ID.")
    interface = Text(default=None, doc="A network interface, like eth0. Left out, only loopback is used.")

    def set_up_topic(self) -> None:
        self.full_name = "/" + self.topic.removeprefix("/")
        if not TOPIC.fullmatch(self.full_name) or len(self.full_name) > LONGEST_TOPIC:
            raise Invalid(f"{self.topic!r} is not a ROS 2 topic. Write it like /arm/joint_states.", param="topic")
        if self.interface is not None and not re.fullmatch(r"[\w .:-]+", self.interface, re.ASCII):
            raise Invalid(f"{self.interface!r} is not an interface. Name one, like eth0.", param="interface")
        for key, messages in (("joints", [JOINT_STATE]), ("quantity", [JOINT_STATE]), ("fields", VECTORS)):
            if key in self.given and self.message not in messages:
                raise Invalid(f"{self.message} has no `{key}`. Remove it.", param=key)
        if self.message in VECTORS:
            self.field_units()

    def field_units(self) -> Units:
        """The units of the fields, which must be the message's own."""
        vectors = VECTORS[self.message]
        known = {field: unit for vector, unit in vectors.items() for field in components(vector)}
        if not self.fields:
            raise Invalid(f"{self.message} needs `fields`. Add some or all of [{', '.join(vectors)}].")
        for field in self.fields:
            if field not in known:
                raise Invalid(f"{self.message} has no {field}. {suggest(field, [*vectors, *known])}", param="fields")
        return compact(tuple(si_unit(known[field]) for field in self.fields))

    def check_units(self, port: str, units: Units) -> None:
        if clash(units, self.field_units()):
            found = f"the fields are in {show_units(self.field_units())}, but {port} is in {show_units(units)}"
            raise Invalid(f"{found}. Check their order.")


class Ros2In(Receiver, TopicBlock):
    """Numbers from a ROS 2 topic, with no ROS install.

    y[k] = the joints, fields or data of the newest message while alive, and else `initial` or the last value

    A Float64MultiArray must be as long as `initial`. No real ROS 2 node has been tried. See docs/outside.md.
    """

    quantity = Text(default="position", choices=QUANTITIES, doc="Of a JointState: what y holds.")

    def input_elements(self) -> Mapping[str, Elements]:
        return {"initial": Elements(self.joints, among_others=True)} if self.joints else {}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        if self.message not in VECTORS:
            return outputs
        self.check_units("initial", outputs["y"].units)
        named = with_element_names(outputs)
        return named | {port: named[port]._replace(units=self.field_units()) for port in ("y", "received")}

    def setup(self) -> None:
        super().setup()
        self.set_up_topic()
        if self.message == JOINT_STATE and not self.joints:
            raise Invalid("a JointState is matched by name. Add `joints: [...]`.")

    def link(self) -> Link:
        layout: Layout = ArrayLayout(len(self.first))
        if self.message == JOINT_STATE:
            layout = JointLayout(self.joints, [self.quantity])
        elif self.message in VECTORS:
            layout = VectorLayout(self.message, self.fields)
        return Subscription(self.full_name, layout, self.domain, self.interface)


class Ros2Out(Sender, TopicBlock):
    """Publishes signals on a ROS 2 topic in each of its ticks, with no ROS install.

    message[k] = position[k], velocity[k] and effort[k] for a JointState, and u[k] for the others

    Left out, `joints` are the names on the wires. No real ROS 2 node has been tried. See docs/outside.md.
    """

    u = Input("n", many=True, default=0, doc="The `fields` of a Twist or an Imu, or an array's data.")
    position = Input("n", default=0, doc="Of a JointState, which has only what is wired.")
    velocity = Input("n", default=0, doc="Of a JointState.")
    effort = Input("n", default=0, doc="Of a JointState.")
    frame = Text(default="", doc="The header's frame_id.")

    def input_elements(self) -> Mapping[str, Elements]:
        return dict.fromkeys(QUANTITIES, Elements(self.joints, among_others=True)) if self.joints else {}

    def setup(self) -> None:
        self.set_up_topic()
        ports = QUANTITIES if self.message == JOINT_STATE else ("u",)
        used = [port for port in ("u", *QUANTITIES) if port in self.wired or port in self.given]
        if not used or not all(port in ports and port in self.wired for port in used):
            example = "{position: arm.position}" if self.message == JOINT_STATE else "{u: [a, b]}"
            raise Invalid(f"{self.message} takes wires to {' or '.join(ports)} only. Write them like `in: {example}`.")
        wires = [self.wired[port][0] for port in used]
        if wires[0].size > MOST_VALUES:
            raise Invalid(f"it takes at most {MOST_VALUES} values, but is given {wires[0].size:,}. Use several topics.")
        if self.message == JOINT_STATE:
            joints = self.joints or next(filter(None, (wire.axis_names(0) for wire in wires)), None)
            if not joints:
                raise Invalid(f"its wires have no names for their {count_of(wires[0].size, 'joint')}. Add `joints`.")
            self.layout: Layout = JointLayout(joints, used)
        elif self.message == ARRAY:
            self.layout = ArrayLayout(wires[0].size)
        else:
            self.check_units("u", wires[0].units)
            self.layout = VectorLayout(self.message, self.fields)

    def link(self, names: Sequence[str]) -> Link:
        publisher = Publisher(self.full_name, self.layout, self.domain, self.interface)
        publisher.frame = self.frame
        return publisher
