version: 1
description: eMOSAIC for the G1. It adds to the pitch targets of the ankles, the hips and the waist.
inputs: [y]
outputs: {add: add, weights: emosaic.weights}
params:
  models: ../models/g1_lift.yaml
  modules: unset
  reach: 0.2 rad
  Q: [10, 0, 0, 1, 0.03, 0, 0, 0.003]
  R: [10, 1, 1]
  drift: 1 Hz
  mixing: false
blocks:
  emosaic: {type: emosaic.yaml, in: [y, add], models: $models, modules: $modules, Q: $Q, R: $R,
            drift: $drift, mixing: $mixing}
  add:     {type: saturation, in: emosaic, min: -$reach, max: $reach}
