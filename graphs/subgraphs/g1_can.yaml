version: 1
description: The G1's drives and IMU on CAN, with the ports of g1_body.yaml. The real G1 is not wired like this.
inputs: [add]
optional: [bend, arms, arms_rate]
outputs: {y: sensed.y, pitch: sensed.pitch, position: drives.position}
params:
  robot:
  ports: {left_leg: socketcan:can0, right_leg: socketcan:can1, waist: socketcan:can2,
          left_arm: socketcan:can3, right_arm: socketcan:can4, imu: socketcan:can5}
blocks:
  drives: {type: g1_drives.yaml, in: [add, bend, arms, arms_rate], robot: $robot, ports: $ports}
  gyro:
    <<: &imu {type: dbc_sensor, port: $ports.imu, dbc: ../models/imu.dbc, sync: Sync}
    signals: [Gyro.x, Gyro.y, Gyro.z]
    counters: Gyro.counter
  accelerometer:
    <<: *imu
    signals: [Accelerometer.x, Accelerometer.y, Accelerometer.z]
    counters: Accelerometer.counter
  sensed: {type: g1_state.yaml, in: [drives.position, drives.velocity, gyro, accelerometer, bend]}
