"""Blocks that talk to people and to other programs: a gamepad, the keyboard, UDP and ROS 2."""
