version: 1
description: The two-link robot under its PD servo (Eq. 24), with sensors.
inputs: [pattern, pattern_rate, add]  # both joints' targets, their rates, and what is added to the root's
outputs: {y: sensors, x: body.x}
params: {noise: 0.01, disturbance: unset, scale: unset}
blocks:
  root:    {type: gain, in: add, k: [[1], [0]]}
  target:  {type: sum, in: [pattern, root]}
  servo:   {type: pd_servo, in: [target, body.position, body.velocity, pattern_rate], kp: 50, kd: 10}
  body:    {type: twolink_body.yaml, in: servo, disturbance: $disturbance, scale: $scale}
  sensors: {type: sensor, in: body.x, noise: $noise}
