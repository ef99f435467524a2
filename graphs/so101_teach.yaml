version: 1
description: An SO-101 follows a leader arm that you move by hand. Record it with --log. See docs/so101.md.
rate: 100 Hz
duration: 10 s
params:
  robot: package://example-robot-data/robots/so_arm_description/urdf/so101.urdf
  calibration: models/so101_ideal.json      # on real arms, give LeRobot's file for each
  leader_calibration: models/so101_ideal.json
  port: /dev/ttyACM0
  leader_port: /dev/ttyACM1
blocks:
  tip: {type: kinematics, in: arm.position, robot: $robot, frame: gripper_frame_link}
  lag: {type: sum, signs: "+-", in: [leader.position, arm.position]}
rigs:
  sim:
    blocks:
      hand: {type: sine, frequency: 0.2 Hz, amplitude: [40 deg, 15 deg, 20 deg, 30 deg, 45 deg, 9 deg]}
      leader: &leader {type: feetech, in: {q: hand}, robot: $robot, calibration: $leader_calibration}
      arm: &arm {type: feetech, in: {u: leader.position, feedforward: tip.gravity}, robot: $robot,
                 calibration: $calibration, max_speed: 90 deg/s, max_effort: 1.4 N m, kp: 18, kd: 0.6}
      body: {type: mujoco, in: arm, file: $robot, armature: 0.028}
  real:
    blocks:
      leader: {<<: *leader, in: {}, port: $leader_port}
      arm: {<<: *arm, port: $port}
log: [leader.position, arm.position, tip.position]
metrics:
  lag: {peak: lag, from: 3 s, below: 5 deg}
