version: 1
description: eMOSAIC keeps the CB-i humanoid upright as it takes a payload.
rate: 500 Hz
duration: 10 s
params:
  cbi: models/cbi_lift.yaml  # learned by `blockrun identify`
  modules: unset             # --set modules=empty uses only the first module
  reach: 0.3 rad             # the most added to a joint's target; --set reach=0 uses only the PD servos
  payload: 2.9 kg
  payload_at: 3 s
  payload_until: .inf
  rule: markov               # or paper
  Q: [0, 1, 0, 1]
  R: 3
  bound: 1 deg
  port: socketcan:can0
tunable: {payload: [0 kg, 6 kg], Q: [0, 10], R: [0.5, 30], reach: [0 rad, 0.5 rad]}
blocks:
  estimators: {type: kalman, each: {model: $cbi}, only: $modules, in: [sensors.y, add]}
  weights:    {type: responsibility, in: [estimators.innovation, estimators.correction, estimators.log_likelihood],
               rule: $rule, start: 0, continuity: 132 ms, model: $cbi}
  estimate:   {type: blend, in: [weights, estimators.x]}
  lqrs:       {type: lqr, each: {model: $cbi}, only: $modules, in: estimate, Q: $Q, R: $R}
  command:    {type: blend, in: [weights, lqrs.u]}
  add:        {type: saturation, in: command, min: -$reach, max: $reach}
  target:     {type: gain, in: add, k: [[0, 1], [0, 0], [0, 0], [1, 0]]}  # to the ankle and the torso
rigs:
  sim:
    blocks:
      payload: {type: step, at: $payload_at, until: $payload_until, after: $payload}
      servo:   {type: servos, in: [target, sensors.position, sensors.velocity], <<: &joints {
                joints: [ankle, knee, hip, torso], kp: [2000, 40000, 40000, 2000], kd: [100, 200, 200, 100],
                min: -2 rad, max: 2 rad, max_speed: 10 rad/s, max_effort: [300, 600, 600, 400]}}
      robot:   {type: subgraphs/cbi_body.yaml, in: [servo.torque, payload]}
      sensors: {type: subgraphs/cbi_sensors.yaml, in: robot}
    log: [robot.pressure]
    metrics: {pressure: {peak: robot.pressure}}
  can:
    blocks:
      robot:   {type: subgraphs/cbi_can.yaml, in: target, port: $port, <<: *joints}
      sensors: {type: select, in: robot, elements: [torso, gyro, torso_rate, gyro_rate]}
log: [robot.pitch, weights, add]
metrics:
  peak_pitch: {peak: robot.pitch, below: $bound}
