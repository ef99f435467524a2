version: 1
description: A six-joint arm like the SO-101 sways gently, in simulation or on Feetech or Dynamixel servos.
rate: 100 Hz
duration: 8 s
params:
  port: /dev/ttyUSB0
  stop: hold                # when the run ends; `release` lets the arm drop
  pose: [0 deg, 30 deg, 45 deg, 20 deg, 0 deg, 10 deg]
  swing: [10 deg, 8 deg, 12 deg, 15 deg, 20 deg, 10 deg]
tunable: {pose: [-10 deg, 75 deg], swing: [0 deg, 25 deg]}
blocks:
  wave:  {type: sine, frequency: 0.25 Hz}
  swing: {type: constant, value: $swing}
  sway:  {type: product, in: [wave, swing]}
  pose:  {type: constant, value: $pose}
  goal:  {type: sum, signs: "++", in: [pose, sway]}
  error: {type: sum, signs: "+-", in: [arm.applied, arm.position]}
rigs:
  sim:
    blocks:
      arm:
        type: servos
        in: [goal, body.position, body.velocity]
        kp: 18
        kd: 0.6
        <<: &joints
          joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
          min: [-110 deg, -100 deg, -95 deg, -95 deg, -155 deg, -10 deg]
          max: [110 deg, 100 deg, 95 deg, 95 deg, 155 deg, 100 deg]
          max_speed: 60 deg/s
          max_effort: 1.4 N m
          stop: $stop
      body: {type: subgraphs/arm_body.yaml, in: arm.torque, q0: $pose}
  feetech:                  # fit `offset`, `sign` and `pose` to your arm: docs/hardware.md
    blocks:
      arm: {type: feetech, in: goal, port: $port, ids: [1, 2, 3, 4, 5, 6], offset: -180 deg, <<: *joints}
  dynamixel:
    blocks:
      arm: {type: dynamixel, in: goal, port: $port, ids: [1, 2, 3, 4, 5, 6], offset: -180 deg, <<: *joints,
            baud: 1000000}
log: [arm.position, arm.applied, arm.effort]
metrics:
  peak_error:  {peak: error, below: 5 deg}
  peak_effort: {peak: arm.effort, below: 1.2 N m}
