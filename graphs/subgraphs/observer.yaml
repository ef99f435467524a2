version: 1
description: Estimates each joint's oscillation and posture, and says which oscillations may be acted on.
inputs: [angles]
outputs:
  frequency: fit.frequency
  amplitude: fit.amplitude
  still: fit.still
  phase: fit.phase
  trusted: guard.trusted
  posture: guard.posture
params: {lag: unset}  # of the imitator when it merely follows; 0.2 s, if unset
blocks:
  fit:   {type: oscillation_estimator, in: angles}
  guard: {type: lock_guard, in: [angles, fit.frequency, fit.amplitude, fit.offset, fit.phase, fit.still], lag: $lag}
