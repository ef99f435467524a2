version: 1
description: The left arm watches each movement for four slow cycles, and then carries on alone for four.
rate: 100 Hz
params:
  movements:
  arms: left
  cycles: 8
  noise: 0.02 rad
  jitter: 0
  phase_spread: 0
  method: default
  in_phase: unset
  maps: unset
  frozen: true
blocks:
  teacher: {type: demonstrator, movements: $movements, arms: $arms, cycles: $cycles, jitter: $jitter,
            phase_spread: $phase_spread}
  left:    {type: select, in: teacher, elements: [left_aa, left_fe, left_hr]}
  seen:    {type: sensor, in: left, noise: $noise}
  watch:   {type: lookup, in: teacher.progress, points: [4, 4.000001, 8, 8.000001], values: [1, 0, 0, 1]}
  imitator:
    type: ../../graphs/subgraphs/imitator.yaml
    in: {angles: seen, label: teacher.label, watch: watch}
    groups: {aa_fe: [left_aa, left_fe], fe_hr: [left_fe, left_hr]}
    method: $method
    in_phase: $in_phase
    maps: $maps
    frozen: $frozen
  both:    {type: mux, in: [left, imitator.target]}
  arms:    {type: arm_kinematics, in: both}  # the demonstrator's arm on the left, and the imitator's on the right
log: [teacher.number, teacher.progress, teacher.label, teacher.frequency, teacher.amplitude, arms.hands,
      imitator.adaptive.frequency, imitator.adaptive.amplitude, imitator.recognised, imitator.unknown]
