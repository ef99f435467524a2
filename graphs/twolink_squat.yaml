version: 1
description: eMOSAIC balances a squatting two-link robot (the paper's 3.1).
rate: 500 Hz
duration: 10 s
params:
  models: models/twolink.yaml  # twolink_known.yaml takes the pattern as a known input
  modules: unset               # which modules to use; `standing` uses only the first
  control: 1                   # 0 turns eMOSAIC off, and leaves only the pattern generator
  estimator: kalman            # predictor, with rule=paper and continuity=0: the original MOSAIC
  rule: markov                 # or paper
  continuity: 95 ms            # the paper's rho, 1 / (15 x 0.705 Hz)
  mixing: false                # true makes the estimators an interacting multiple model (IMM) filter
  drift: 0 Hz                  # as in the paper, the modules estimate no disturbance
  hold_bias: false
  noise: 0.01
  assumed_noise: $noise        # set it to 0.001 where noise is 0
  process_noise: {std: 0.001}  # the paper's; unset: the models' own
  disturbance: 0 N m
  H: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]  # keep two rows to measure only the angles
blocks:
  cpg:   {type: cpg, frequency: 0.2 Hz, amplitude: [0.3 rad, -0.6 rad]}
  known: {type: mux, in: [cpg.y.0, cpg.rate.0]}
  seen:  {type: gain, in: robot.y, k: $H}
  emosaic:
    type: subgraphs/emosaic.yaml
    in: {y: seen, u: add, d: known}
    models: $models
    modules: $modules
    H: $H
    Q: [0, 1, 0, 1]
    R: 0.1
    estimator: $estimator
    rule: $rule
    continuity: $continuity
    mixing: $mixing
    drift: $drift
    hold_bias: $hold_bias
    sensor_noise: {std: $assumed_noise}
    process_noise: $process_noise
  add: {type: gain, in: emosaic, k: $control}
rigs:
  sim:
    blocks:
      robot: {type: subgraphs/twolink.yaml, in: [cpg, cpg.rate, add], noise: $noise, disturbance: $disturbance}
log: [robot.x.com, emosaic.weights, add, cpg.phase]
metrics:
  peak_com:   {peak: robot.x.com, below: 5 deg}
  com_square: {mean_square: robot.x.com}
  cost:       {cost: robot.x, Q: [0, 1, 0, 1], input: add, R: 0.1}
