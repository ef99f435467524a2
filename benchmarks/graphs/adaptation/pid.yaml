version: 1
description: A PID for each input, on a measured angle and its measured rate, behind a low-pass filter.
inputs: [y]
outputs: {u: smooth}
params:
  angles:  # the matrices from y to each input's error, and to that error's rate
  rates:
  kp:
  ki:
  kd:
  cutoff:
blocks:
  error:  {type: gain, in: y, k: $angles}
  rate:   {type: gain, in: y, k: $rates}
  summed: {type: integrator, in: error}
  p:      {type: gain, in: error, k: $kp}
  i:      {type: gain, in: summed, k: $ki}
  d:      {type: gain, in: rate, k: $kd}
  total:  {type: sum, in: [p, i, d]}
  smooth: {type: low_pass, in: total, cutoff: $cutoff}
