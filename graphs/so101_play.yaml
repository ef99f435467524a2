version: 1
description: An SO-101 moves to the start of what so101_teach.yaml recorded, and plays it. See docs/so101.md.
rate: 100 Hz
duration: 15 s
params:
  robot: package://example-robot-data/robots/so_arm_description/urdf/so101.urdf
  calibration: models/so101_ideal.json      # on a real arm, give LeRobot's file for it
  port: /dev/ttyACM0
  recording: taught.mcap
blocks:
  tip:      {type: kinematics, in: arm.position, robot: $robot, frame: gripper_frame_link}
  play:     {type: recording, in: mode.y.play, file: $recording, signal: leader.position}
  approach: {type: trajectory, in: [play, arm.position], max_speed: 45 deg/s}
  mode:     {type: state_machine, in: approach.done, states: {approach: {play: done}, play: {}}}
  command:  {type: switch, in: {control: mode.y.play, above: play, below: approach}}
  lag:      {type: sum, signs: "+-", in: [command, arm.position]}
rigs:
  sim:
    blocks:
      arm: &arm {type: feetech, in: {u: command, feedforward: tip.gravity}, robot: $robot,
                 calibration: $calibration, max_speed: 90 deg/s, max_effort: 1.4 N m, kp: 18, kd: 0.6}
      body: {type: mujoco, in: arm, file: $robot, armature: 0.028, q0: [0, -40 deg, 45 deg, 55 deg, 0, 5 deg]}
  real:
    blocks:
      arm: {<<: *arm, port: $port}
log: [command, arm.position, tip.position]
metrics:
  lag:  {peak: lag, below: 5 deg}
  done: {final: play.done, above: 0}
