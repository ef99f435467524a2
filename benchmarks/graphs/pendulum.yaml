version: 1
description: A servo sways an upright pendulum that carries a payload.
rate: 500 Hz
duration: 6 s
params: {payload: 0}
blocks:
  target: {type: sine, amplitude: 0.3, frequency: 0.5}
  servo:  {type: pd_servo, in: [target, body.position, body.velocity], kp: 600, kd: 100}
  load:   {type: constant, value: $payload}
  body:   {type: planar_chain, in: [servo, load], mass: 10, length: 1.5, com: 1.5, inertia: 0, payload_at: [1.5, 0.5]}
metrics:
  peak: {peak: body.position}
  rms:  {rms: body.position}
