version: 1
description: An SO-101 picks and places along straight lines, with its gripper leaning outwards. See docs/so101.md.
rate: 100 Hz
duration: 16 s
params:
  robot: package://example-robot-data/robots/so_arm_description/urdf/so101.urdf
  calibration: models/so101_ideal.json      # on a real arm, give LeRobot's file for it
  port: /dev/ttyACM0
  start: [0, -40 deg, 45 deg, 55.5 deg, 0, 5 deg]   # of the simulated arm
  open: 45 deg
  closed: 5 deg
  lag: 38 ms                                # of the servos: kd / kp and half a tick
blocks:
  tip: {type: kinematics, in: arm.position, robot: $robot, frame: gripper_frame_link}
  path:
    type: trajectory
    in: {initial: [tip.position, arm.position.gripper]}
    through:                                # x, y, z, gripper
      - [22 cm, -10 cm, 7 cm, $open]
      - [22 cm, -10 cm, 2 cm, $open]
      - [22 cm, -10 cm, 2 cm, $closed]      # pick
      - [22 cm, -10 cm, 7 cm, $closed]
      - [22 cm, 10 cm, 7 cm, $closed]
      - [22 cm, 10 cm, 2 cm, $closed]
      - [22 cm, 10 cm, 2 cm, $open]         # place
      - [22 cm, 10 cm, 7 cm, $open]
    max_speed: [8 cm/s, 8 cm/s, 8 cm/s, 60 deg/s]
    pause: 0.2 s
  aim: {type: formula, in: [path.position, path.velocity], y: "position[0:3] + $lag * velocity[0:3]"}
  above: {type: constant, value: [3.9 cm, 0, 40 cm]}    # on the axis of shoulder_pan. The gripper points away from it
  lean: {type: sum, signs: "+-", in: [aim, above]}
  ik: {type: ik, in: {goal: aim, direction: lean, initial: arm.position}, robot: $robot, frame: gripper_frame_link,
       calibration: $calibration, lever: 2 cm, max_speed: 60 deg/s}
  miss: {type: formula, in: {goal: path, tip: tip.position}, y: "norm(goal[0:3] - tip)"}
rigs:
  sim:
    blocks:
      arm: &arm {type: feetech, in: {u: [ik, path.position.gripper], feedforward: tip.gravity}, robot: $robot,
                 calibration: $calibration, max_speed: 90 deg/s, max_effort: 1.4 N m, kp: 18, kd: 0.6}
      body: {type: mujoco, in: arm, file: $robot, armature: 0.028, q0: $start}
  real:
    blocks:
      arm: {<<: *arm, port: $port}
log: [path, tip.position, arm.position, miss]
metrics:
  miss: {peak: miss, below: 2 mm}
  out_of_reach: {max: ik.out_of_reach, below: 1}
  done: {final: path.done, above: 0}
