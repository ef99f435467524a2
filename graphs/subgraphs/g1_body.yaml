version: 1
description: The Unitree G1 of example-robot-data, free on a floor, with its drives, encoders and IMU. See docs/g1.md.
inputs: [add]
# The mass in both hands together; three inputs of g1_drives.yaml; a force on the torso.
optional: [payload, bend, arms, arms_rate, push]
outputs: {y: sensed.y, pitch: truth.y.pitch, torso_pitch: truth.y.torso_pitch, position: drives.position}
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  state: unset
  max_step: 2 ms
blocks:
  drives: {type: g1_drives.yaml, in: {add: add, bend: bend, arms: arms, arms_rate: arms_rate,
           q: angles, v: speeds}, robot: $robot}
  empty:  {type: constant, value: 0 kg}
  load:   {type: sum, in: [empty, payload]}
  hands:  {type: gain, in: load, k: [0.5, 0.5]}
  body:
    type: mujoco
    in: {u: [drives.left_leg.torque, drives.right_leg.torque, drives.waist.torque, drives.left_arm.torque,
             drives.right_arm.torque], payload: hands, push: push}
    file: $robot
    base: free
    max_step: $max_step
    imu: imu_in_pelvis
    payload_at: [left_rubber_hand, right_rubber_hand]
    push_at: torso_link
    contacts: [left_ankle_roll_link, right_ankle_roll_link]
    q0: [-0.2, 0, 0, 0.4, -0.2, 0,  -0.2, 0, 0, 0.4, -0.2, 0,  0, 0, 0,  0, 0, 0, 0, 0, 0, 0,  0, 0, 0, 0, 0, 0, 0]
    armature: [0.0102, 0.0251, 0.0102, 0.0251, 0.0072, 0.0072,  0.0102, 0.0251, 0.0102, 0.0251, 0.0072, 0.0072,
               0.0102, 0.0072, 0.0072,  0.0036, 0.0036, 0.0036, 0.0036, 0.0036, 0.0043, 0.0043,
               0.0036, 0.0036, 0.0036, 0.0036, 0.0036, 0.0043, 0.0043]
  angles:        {type: sensor, in: body.position, noise: 2e-4}
  speeds:        {type: sensor, in: body.velocity, noise: 0.02}
  gyro:          {type: sensor, in: body.gyro, noise: 0.005, bias: 0.001, delay: 2 ms}
  accelerometer: {type: sensor, in: body.accelerometer, noise: 0.05, delay: 2 ms}
  sensed: {type: g1_state.yaml, in: [drives.position, drives.velocity, gyro, accelerometer, bend], state: $state}
  truth:  # for the metrics alone
    type: formula
    in: {orientation: body.orientation, waist: body.position.waist_pitch_joint}
    let: {pitch: "quat_to_euler(orientation)[1]"}
    y: {pitch: pitch, torso_pitch: pitch + waist}
    unit: rad
