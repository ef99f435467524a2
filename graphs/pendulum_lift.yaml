version: 1
description: eMOSAIC holds a pendulum up as it takes a payload (the paper's 3.2).
rate: 500 Hz
duration: 6 s
params:
  models: models/pendulum.yaml
  modules: unset            # which modules to use; `empty` uses only the first
  estimator: kalman         # predictor, with rule=paper and continuity=0: the original MOSAIC
  rule: markov              # or paper
  continuity: 164 ms        # the paper's rho, 1 / (15 x 0.407 Hz)
  mixing: false             # true makes the estimators an interacting multiple model (IMM) filter
  drift: 0 Hz               # as in the paper; 1 Hz, with hold_bias=true, leaves no steady error
  hold_bias: false
  noise: 0.01
  assumed_noise: $noise     # set it to 0.001 where noise is 0
  process_noise: unset      # if unset, the learned models' own
  set_point: 0 deg
  limit: .inf               # the largest target that the servo is given
blocks:
  goal: {type: constant, value: [$set_point, 0]}
  emosaic:
    type: subgraphs/emosaic.yaml
    in: [robot.y, target, goal]
    models: $models
    modules: $modules
    Q: [1, 1]
    R: 0.1
    estimator: $estimator
    rule: $rule
    continuity: $continuity
    mixing: $mixing
    drift: $drift
    hold_bias: $hold_bias
    sensor_noise: {std: $assumed_noise}
    process_noise: $process_noise
rigs:
  sim:
    blocks:
      target:  {type: actuator, in: emosaic, min: -$limit, max: $limit}
      payload: {type: step, at: 3 s, after: 5 kg}
      robot:   {type: subgraphs/pendulum.yaml, in: [target, payload], noise: $noise}
log: [robot.x.angle, emosaic.weights, target]
metrics:
  peak_angle: {peak: robot.x.angle, below: 20 deg}
  cost:       {cost: robot.x, Q: [1, 1], input: target, R: 0.1}
