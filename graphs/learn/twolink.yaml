version: 1
description: Shakes the two-link robot in one posture of its squat, or all through it, under feedback that keeps it up.
rate: 500 Hz
duration: 60 s
params: {phase: 0, frequency: 0, noise: 1e-4, scale: 1}
blocks:
  cpg:   {type: cpg, frequency: $frequency, initial_phase: $phase, amplitude: [0.3 rad, -0.6 rad]}
  known: {type: mux, in: [cpg.y.0, cpg.rate.0], names: [pattern, pattern_rate]}
  shake: {type: smooth_noise, std: 0.3, cutoff: 5 Hz}
  hold:  {type: gain, in: robot, k: [[0, -6, 0, -1]]}
  add:   {type: sum, in: [hold, shake], unit: rad}
  robot: {type: ../subgraphs/twolink.yaml, in: [cpg, cpg.rate, add], noise: $noise, scale: $scale}
log: [robot.y, add, known, cpg.phase]
