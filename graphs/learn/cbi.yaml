version: 1
description: Shakes the CB-i in one posture of its squat, with one payload.
rate: 500 Hz
duration: 60 s
params: {posture: [0, 0, 0, 0], payload: 0 kg, state: unset}
blocks:
  posture: {type: constant, value: $posture}
  payload: {type: constant, value: $payload}
  shake:   {type: smooth_noise, std: [0.01 rad, 0.004 rad], cutoff: 2 Hz, names: [torso_add, ankle_add]}
  lean:    {type: gain, in: payload, k: [-0.0017 rad/kg, -0.0021 rad/kg]}  # back, so that it stays about upright
  add:     {type: sum, in: [shake, lean]}
  servo:   {type: ../subgraphs/cbi_servo.yaml, in: [add, sensors.position, sensors.velocity, posture]}
  robot:   {type: ../subgraphs/cbi_body.yaml, in: [servo, payload], q0: $posture}
  sensors: {type: ../subgraphs/cbi_sensors.yaml, in: robot, state: $state}
log: [sensors.y, add, payload, posture]
