version: 1
description: eMOSAIC exactly as its paper has it, with no disturbance state. A load without a module leaves an error.
inputs: [y, u]
optional: [reference, d]
outputs: {command: emosaic.command, x: emosaic.x, weights: emosaic.weights, value: emosaic.value}
params:
  models:
  Q:
  R:
  continuity:  # the paper's rho; 0 is a flat prior
  modules: unset
  H: unset
  sensor_noise: unset
  process_noise: unset
  start: 0
blocks:
  emosaic: {type: emosaic.yaml, in: [y, u, reference, d], models: $models, Q: $Q, R: $R, continuity: $continuity,
            modules: $modules, H: $H, sensor_noise: $sensor_noise, process_noise: $process_noise, start: $start,
            rule: paper, drift: 0, hold_bias: false, mixing: false, against: none}
