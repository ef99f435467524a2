version: 1
description: The pendulum lift, with the responsibilities told the truth.
rate: 500 Hz
duration: 6 s
params: {models: ../../graphs/models/pendulum.yaml}
blocks:
  payload:    {type: step, at: 3 s, after: 5 kg}
  weights:    {type: step, at: 3 s, before: [1, 0], after: [0, 1]}
  estimators: {type: kalman, each: {model: $models}, in: [robot.y, target], sensor_noise: {std: 0.01}}
  estimate:   {type: blend, in: [weights, estimators.x]}
  lqrs:       {type: lqr, each: {model: $models}, in: estimate, Q: [1, 1], R: 0.1}
  target:     {type: blend, in: [weights, lqrs.u]}
  robot:      {type: ../../graphs/subgraphs/pendulum.yaml, in: [target, payload]}
metrics:
  cost: {cost: robot.x, Q: [1, 1], input: target, R: 0.1}
