version: 1
description: A PID turns a DC motor by 90 deg and holds it against a load.
rate: 1 kHz
duration: 2 s
params:
  kp: 30
  ki: 150
  kd: 1
  supply: 12 V
  goal: 90 deg
  load: -2 V  # a torque, as the voltage that would match it
tunable: {kp: [0, 100], ki: [0, 500], kd: [0, 3], goal: [-90 deg, 90 deg]}
blocks:
  target: {type: step, at: 0.1 s, after: $goal}
  pid:    {type: pid, in: [target, encoder, drive], kp: $kp, ki: $ki, kd: $kd, cutoff: 100 Hz}
rigs:
  sim:
    blocks:
      drive:   {type: actuator, in: pid, min: -$supply, max: $supply, latency: 1 ms}
      load:    {type: step, at: 1.2 s, after: $load}
      volts:   {type: sum, signs: "++", in: [drive, load]}
      motor:   {type: transfer_function, in: volts, num: 2, den: [0.05, 1, 0], continuous: true, unit: rad}
      encoder: {type: sensor, in: motor, resolution: 0.02 deg}
log: [target, motor, drive]
metrics:
  peak_angle: {peak: motor, below: 100 deg}
  settling:   {settling_time: motor, target: 90 deg, from: 0.1 s, to: 1.2 s, below: 0.6 s}
  held:       {final: motor, above: 89.9 deg, below: 90.1 deg}
