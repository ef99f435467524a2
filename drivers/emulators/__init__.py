"""Devices in software, which speak real bytes and move a simulated robot."""

from .remote import EMULATOR_PRIORITY, Emulator, emulate_rig
