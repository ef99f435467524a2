version: 1
description: The eMOSAIC paper's pendulum (section 3.2) under its PD servo, which alone cannot hold it up.
inputs: [target, payload]
outputs: {y: sensors, x: state}
params: {noise: 0.01}
blocks:
  servo:   {type: pd_servo, in: [target, body.position, body.velocity], kp: 50, kd: 10}
  body:    {type: planar_chain, in: [servo, payload], mass: 10, length: 1.5, com: 1.5, inertia: 0,
            payload_at: [1.5, 0.5]}
  state:   {type: mux, in: [body.position, body.velocity], names: [angle, rate]}
  sensors: {type: sensor, in: state, noise: $noise}
