version: 1
description: eMOSAIC for the G1. It adds to the pitch targets of the ankles, the hips and the waist.
inputs: [y]
outputs: {add: add, weights: emosaic.weights}
params:
  models: ../models/g1_lift.yaml
  modules: unset
  reach: 0.2 rad
  Q: [10, 0, 0, 1, 0.03, 0, 0, 0.003]  # pitch, ankle, knee and waist, then their rates
  R: [10, 1, 1]                        # the ankles cost most, as their torque can tip the feet
  drift: 0.3 Hz  # at 1 Hz, a fast squat takes the centre of pressure to the heel
  P0: unset
blocks:
  emosaic: {type: emosaic.yaml, in: [y, add], models: $models, modules: $modules, Q: $Q, R: $R, u_from: command,
            drift: $drift, P0: $P0}
  add:     {type: saturation, in: emosaic, min: -$reach, max: $reach}
