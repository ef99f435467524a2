version: 1
description: eMOSAIC keeps the Unitree G1 upright as it takes a payload in its hands.
rate: 500 Hz
duration: 8 s
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  g1: models/g1_lift.yaml  # learned by `blockrun identify`
  modules: unset           # --set modules=empty uses only the first module
  reach: 0.2 rad           # the most added to a joint's target; --set reach=0 uses only the PD servos
  P0: 1e-4                 # the filters' first covariance; at 1, they would fail in float32
  payload: 4 kg
  payload_at: 2 s
  payload_until: .inf
  bound: 2 deg
tunable: {payload: [0 kg, 5 kg], reach: [0 rad, 0.3 rad]}
blocks:
  balance: {type: subgraphs/g1_balance.yaml, in: robot.y, models: $g1, modules: $modules, reach: $reach, P0: $P0}
rigs:
  sim:
    blocks:
      payload: {type: step, at: $payload_at, until: $payload_until, after: $payload}
      robot:   {type: subgraphs/g1_body.yaml, in: [balance, payload], robot: $robot}
    log: [robot.torso_pitch]
    metrics: {peak_torso_pitch: {peak: robot.torso_pitch, below: 2 deg}}
  can:
    blocks:
      robot: {type: subgraphs/g1_can.yaml, in: balance, robot: $robot}
log: [robot.pitch, balance.weights, balance.add]
metrics:
  peak_pitch: {peak: robot.pitch, below: $bound}
