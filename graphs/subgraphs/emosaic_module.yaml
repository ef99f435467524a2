version: 1
description: One eMOSAIC module, a state estimator and an optimal controller for one linear model.
inputs: [y, u, estimate]  # the measurement, the applied command, and the blend of all the modules' estimates
outputs: {x: kf.x, innovation: kf.innovation, correction: kf.correction, command: lqr.u}
params:
  model:
  process_noise:
  sensor_noise:
  Q:
  R:
  x0: 0
  P0: 1
blocks:
  kf:
    type: kalman
    in: [y, u]
    model: $model
    process_noise: $process_noise
    sensor_noise: $sensor_noise
    x0: $x0
    P0: $P0
  lqr: {type: lqr, in: estimate, model: $model, Q: $Q, R: $R}
