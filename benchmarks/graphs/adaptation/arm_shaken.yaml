version: 1
description: Shakes the arm without and with its payload, under a PID that holds it out.
rate: 500 Hz
duration: 120 s
blocks:
  goal:  {type: smooth_noise, std: 0.05, cutoff: 0.5 Hz}
  pid:   {type: pid, in: [goal, arm.y.q], kp: 20, ki: 30, kd: 2, cutoff: 30 Hz}
  shake: {type: smooth_noise, std: 1, cutoff: 5 Hz}
  u:     {type: sum, in: [pid, shake]}
  load:  {type: step, at: 60 s, after: 1.5}
  arm:   {type: arm.yaml, in: [u, load]}
log: [arm.y, u, load]
