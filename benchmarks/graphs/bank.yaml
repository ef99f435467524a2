version: 1
description: A plant under three Kalman filters, whose likelihoods blend three controllers.
rate: 500 Hz
params: {A: , B: , C: , G: , Q: , R: , x0: , models: , gains: }
blocks:
  wave:     {type: sine, frequency: 1}
  wanted:   {type: gain, in: wave, k: $G}
  kf:       {type: kalman, in: [plant, u], each: {A: $models}, B: $B, H: $C, process_noise: $Q, sensor_noise: $R}
  fit:      {type: delay, in: kf.log_likelihood}
  weights:  {type: responsibility, rule: paper, in: {log_likelihood: fit}}
  estimate: {type: blend, in: [weights, kf.x_pred]}
  control:  {type: gain, in: estimate, each: {k: $gains}}
  feedback: {type: blend, in: [weights, control]}
  u:        {type: sum, in: [wanted, feedback], signs: "+-"}
  plant:    {type: state_space, in: u, A: $A, B: $B, C: $C, x0: $x0}
log: [plant.x]
