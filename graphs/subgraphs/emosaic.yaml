version: 1
description: A whole eMOSAIC controller, with a module for each model of a model file.
inputs: [y, u]              # the measurement, and the command as it was applied
optional: [reference, d]    # a set point, and the models' known inputs
outputs: {command: command, x: estimate, weights: weights, value: value, margin: margin}
params:
  models:
  Q: unset                  # the costs of x and u; if unset, from their sizes in the models' data
  R: unset
  modules: unset            # which of the models to use; all, if unset
  H: unset                  # what y measures; the whole state, if unset
  sensor_noise: unset       # covariances; the models' own, if unset
  process_noise: unset
  P0: unset                 # the covariance of each filter's first prediction; 1, if unset
  estimator: kalman         # or predictor, for the original MOSAIC
  rule: markov              # or paper
  continuity: 0             # the rho of the paper's rule; 0 is a flat prior
  start: 0                  # the module that suits the robot as it starts
  drift: 1 Hz               # how fast each module follows a disturbance; 0, as in the paper, leaves a steady error
  hold_bias: true           # false, as in the paper, gives the command that holds a load a cost
  mixing: true              # whether the estimators are an IMM filter; unmixed, each drifts until it fits any load
  jump: 0.5                 # with mixing, how far a new load may be from its module, in the spread of the modules
  against: all              # what each controller is checked on: all modules, its own, or none
  min_margin: 0.05          # a design with no more margin than this is refused; 0 refuses only the unstable
  spare_delay: unset        # the delay that each loop must bear beyond its model's; 2 ticks, or 4 ms if less, if unset
  latency: unset            # the plant's delay that the models leave out; the model file's, if unset
  u_from: either            # for the check: u is `applied`, as late as the plant's input, or the `command` itself
blocks:
  estimators:
    type: $estimator
    each: {model: $models}
    only: $modules
    in: {y: y, u: u, d: d}
    split: {x_mixed: mix.x_mixed, P_mixed: mix.P_mixed}
    H: $H
    P0: $P0
    drift: $drift
    <<: &noise {sensor_noise: $sensor_noise, process_noise: $process_noise}
  weights:
    type: responsibility
    in: [estimators.innovation, estimators.correction, estimators.log_likelihood]
    rule: $rule
    start: $start
    continuity: $continuity
    model: $models
    <<: *noise
  mix:      {type: mix, in: [weights, estimators.joint, estimators.P], enabled: $mixing, model: $models,
             jump: $jump}
  estimate: {type: blend, in: [weights, estimators.x]}
  lqrs:     {type: lqr, each: {model: $models}, only: $modules, in: [estimate, reference, d],
             split: {disturbance: estimators.disturbance}, Q: $Q, R: $R, hold_bias: $hold_bias}
  command:  {type: blend, in: [weights, lqrs.u]}
  value:    {type: blend, in: [weights, lqrs.value]}
  margin:   {type: module_margins, model: $models, used: $modules, against: $against, min_margin: $min_margin,
             spare_delay: $spare_delay, H: $H, Q: $Q, R: $R, drift: $drift, hold_bias: $hold_bias,
             latency: $latency, u_from: $u_from, estimator: $estimator, <<: *noise}
