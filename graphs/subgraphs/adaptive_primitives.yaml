version: 1
description: A self-organising map for each group of joints. Together they fit and name the oscillations that are seen.
inputs: [frequency, amplitude, still]  # from observer.yaml
optional: [label, learn, angles]      # with the angles, it learns phases too
outputs: {frequency: combine.frequency, amplitude: combine.amplitude, unknown: cycles.unknown, recognised: cycles}
params:
  groups:          # each map's joints
    left_aa_fe:  [left_aa, left_fe]
    left_fe_hr:  [left_fe, left_hr]
    right_aa_fe: [right_aa, right_fe]
    right_fe_hr: [right_fe, right_hr]
  maps: unset      # a file to start from, written by --save or `blockrun train`
  frozen: false
  method: default  # or paper
  size: unset      # each map's rows and columns; 5, if unset
  capacity: unset  # the most movements that a map keeps; 200, if unset
blocks:
  som:
    type: som_primitive
    each: {joints: $groups}
    in: {frequency: frequency, amplitude: amplitude, still: still, label: label, learn: learn}
    file: $maps
    frozen: $frozen
    method: $method
    size: $size
    capacity: $capacity
  combine:
    type: primitive_combiner
    in: [som.fitted_frequency, som.fitted_amplitude, som.verdict, frequency, amplitude, still]
    method: $method
  recognise: {type: recogniser, in: [som.evidence, som.verdict]}
  cycles:
    type: cycle_recogniser
    in: {frequency: frequency, amplitude: amplitude, angles: angles, named: recognise, unmatched: combine.unknown,
         label: label, learn: learn}
    joints: $groups
    file: $maps
    frozen: $frozen
    method: $method
    capacity: $capacity
