version: 1
description: Ten minutes of the real CB-i's two lift models, shaken, for timing `identify`.
rate: 500 Hz
duration: 10 min
blocks:
  shake:   {type: smooth_noise, std: [1, 1], cutoff: 2 Hz}
  wave:    {type: sine, frequency: 0.02}
  mode:    {type: switch, in: [wave, one, zero]}
  one:     {type: constant, value: 1}
  zero:    {type: constant, value: 0}
  robot:   {type: switching_plant, in: [shake, mode], model: ../../graphs/models/cbi_lift_published.yaml}
  sensors: {type: sensor, in: robot, noise: [1e-3, 1e-3, 1e-3, 1e-2, 1e-2, 1e-2]}
log: [sensors, shake, mode]
