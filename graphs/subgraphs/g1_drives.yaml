version: 1
description: The G1's 29 drives, in MIT mode, with a bus for each limb. Without ports they are simulated.
inputs: [add]  # to the targets of both ankles, both hips and the waist, in pitch
# A squat's angle and rate; the arms' 14 targets and their rates, left then right; for simulated drives, the encoders.
optional: [bend, arms, arms_rate, q, v]
outputs: {position: position, velocity: velocity}
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  ports: {left_leg: unset, right_leg: unset, waist: unset, left_arm: unset, right_arm: unset}
blocks:
  # An optional input that is left unwired drops out of its sum.
  standing: {type: constant, value: [0, 0]}
  squat:    {type: sum, in: [standing, bend]}
  carrying: {type: constant, value: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
  still:    {type: constant, value: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
  reaching: {type: sum, in: [carrying, arms]}
  moving:   {type: sum, in: [still, arms_rate]}
  weight:   # the torques that hold the empty robot still, at each depth of its squat
    type: formula
    in: [squat]
    let: {waist: "[0, 0, -4.79]", arm: "[-2.09, 0, 0, -1.88, 0, -0.4, 0]"}
    y: "[2.11, 0, 0, -4.75 - 36.7 * squat[0], 4.24 + 4.7 * squat[0], 0]"
  target:
    type: formula
    in: [add, squat, reaching, moving]
    let:
      fold: "[-1, 0, 0, 2, -1, 0]"  # how a squat moves the joints of a leg, which stands at 0.2 rad of it
      speed: fold * squat[1]
      waist: "[0, 0, add[2]]"
      left: reaching[0:7]
      right: reaching[7:14]
      left_speed: moving[0:7]
      right_speed: moving[7:14]
    y: fold * (0.2 + squat[0]) + [add[1], 0, 0, 0, add[0], 0]
  left_leg: &leg
    <<: &drive {type: mit, robot: $robot, kp: 300, kd: 3, ranges: [[12.5, 45, 150]], data_bitrate: 5000000}
    in: {u: target, speed: target.speed, feedforward: weight, q: q, v: v}
    port: $ports.left_leg
    ids: [1, 2, 3, 4, 5, 6]
    joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
             left_ankle_pitch_joint, left_ankle_roll_joint]
  right_leg:
    <<: *leg
    port: $ports.right_leg
    joints: [right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
             right_ankle_pitch_joint, right_ankle_roll_joint]
  waist:
    <<: *drive
    in: {u: target.waist, feedforward: weight.waist, q: q, v: v}
    port: $ports.waist
    ids: [1, 2, 3]
    joints: [waist_yaw_joint, waist_roll_joint, waist_pitch_joint]
  left_arm: &arm
    <<: *drive
    in: {u: target.left, speed: target.left_speed, feedforward: weight.arm, q: q, v: v}
    port: $ports.left_arm
    ids: [1, 2, 3, 4, 5, 6, 7]
    kp: [80, 80, 80, 80, 40, 40, 40]
    kd: [3, 3, 3, 3, 1.5, 1.5, 1.5]
    joints: [left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
             left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint]
  right_arm:
    <<: *arm
    in: {u: target.right, speed: target.right_speed, feedforward: weight.arm, q: q, v: v}
    port: $ports.right_arm
    joints: [right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
             right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
  position: {type: mux, in: [left_leg, right_leg, waist, left_arm, right_arm]}
  velocity: {type: mux, in: [left_leg.velocity, right_leg.velocity, waist.velocity, left_arm.velocity,
             right_arm.velocity]}
