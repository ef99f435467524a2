"""A robot's description, read from a URDF or MJCF file. MuJoCo is imported only when one is read."""

from .calibration import ServoCalibration, read_calibration
from .description import Frame, Joint, Link, Mimic, Robot, Scene, plain
from .frames import WIDTHS, link_frames
from .reading import compile_spec, note, note_jolts, read_robot, read_scene, read_scene_robot, set_pose, urdf_text
from .ties import leader_of, within_followers
from .window import show_robot
from .wording import note_on
