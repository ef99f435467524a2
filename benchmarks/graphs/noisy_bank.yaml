version: 1
description: The bank of bank.yaml, with noise on what its filters measure.
rate: 500 Hz
duration: 1 s
params: {A: , B: , C: , G: , Q: , R: , x0: , models: , gains: , noise: }
blocks:
  wave:     {type: sine, frequency: 1}
  wanted:   {type: gain, in: wave, k: $G}
  seen:     {type: sensor, in: plant, noise: $noise}
  kf:       {type: kalman, in: [seen, u], each: {A: $models}, B: $B, H: $C, process_noise: $Q, sensor_noise: $R}
  fit:      {type: delay, in: kf.log_likelihood}
  weights:  {type: responsibility, rule: paper, in: {log_likelihood: fit}}
  estimate: {type: blend, in: [weights, kf.x_pred]}
  control:  {type: gain, in: estimate, each: {k: $gains}}
  feedback: {type: blend, in: [weights, control]}
  u:        {type: sum, in: [wanted, feedback], signs: "+-"}
  plant:    {type: state_space, in: u, A: $A, B: $B, C: $C, x0: $x0}
log: [seen, plant.y]
metrics:
  rms: {rms: plant.x}
