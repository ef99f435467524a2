version: 1
description: The G1's state in the sagittal plane, from its encoders and the IMU in its pelvis. The legs count as one.
inputs: [q, v, gyro, accelerometer]
optional: [bend]  # a squat's angle and rate, from which the joints are then counted
outputs: {y: y, pitch: all.y.pitch}
params:
  state: [pitch, ankle, knee, waist, pitch_rate, ankle_rate, knee_rate, waist_rate]
blocks:
  attitude: {type: attitude, in: [gyro, accelerometer]}
  standing: {type: constant, value: [0, 0]}
  squat:    {type: sum, in: [standing, bend]}
  legs:
    type: formula
    in: {q: q, orientation: attitude.orientation}
    let:  # each is 0 in the stance
      ankle: (q.left_ankle_pitch_joint + q.right_ankle_pitch_joint) / 2 + 0.2
      knee: (q.left_knee_joint + q.right_knee_joint) / 2 - 0.4
      hip: (q.left_hip_pitch_joint + q.right_hip_pitch_joint) / 2 + 0.2
    y: quat_to_euler(orientation)[1] + ankle + knee + hip
  # Sway misleads the accelerometer, so the IMU's tilt gives only the slow part of the pitch: that of the soles.
  soles: {type: low_pass, in: legs, cutoff: 0.03 Hz, initial: 0}
  all:
    type: formula
    in: {q: q, v: v, w: attitude.angular_velocity, soles: soles, squat: squat,
         ankle: legs.ankle, knee: legs.knee, hip: legs.hip}
    y:
      pitch: soles - ankle - knee - hip
      ankle: ankle + squat[0]
      knee: knee - 2 * squat[0]
      waist: q.waist_pitch_joint
      pitch_rate: w[1]
      ankle_rate: (v.left_ankle_pitch_joint + v.right_ankle_pitch_joint) / 2 + squat[1]
      knee_rate: (v.left_knee_joint + v.right_knee_joint) / 2 - 2 * squat[1]
      waist_rate: v.waist_pitch_joint
  y: {type: select, in: all, elements: $state}
