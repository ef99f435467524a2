version: 1
description: The two-link squat by feedback linearisation, the paper's baseline (its 3.1.4).
rate: 500 Hz
duration: 10 s
params:
  scale: 1  # the paper's alpha: the controller's masses and lengths over the robot's
  noise: 0.01
  disturbance: 0 N m
blocks:
  cpg:    {type: cpg, frequency: 0.2 Hz, amplitude: [0.3 rad, -0.6 rad]}
  target: {type: balance, in: [cpg, cpg.rate, cpg.acceleration], mass: 5, length: 0.5}
  torque: {type: computed_torque, in: [position, velocity, target, target.rate, target.rate_of_rate],
           mass: [5, 5], length: 0.5, friction: 0.1, scale: $scale, kappa: 5.88}
rigs:
  sim:
    blocks:
      robot:    {type: subgraphs/twolink_body.yaml, in: torque, disturbance: $disturbance}
      position: {type: sensor, in: robot.position, noise: $noise}
      velocity: {type: sensor, in: robot.velocity, noise: $noise}
log: [robot.x.com, torque]
metrics:
  peak_com:   {peak: robot.x.com, below: 5 deg}
  com_square: {mean_square: robot.x.com}
