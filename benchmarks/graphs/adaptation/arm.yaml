version: 1
description: A one-joint arm that is held out at 1.05 rad. Its payload nearly quadruples its inertia at 1.5 kg.
inputs: [u, load]
outputs: {y: sensors, error: error}
params: {push: 0}
blocks:
  body:
    type: ode
    in: {u: u, load: load}
    state: {q: 0, w: 0}
    let:
      gravity: (1.5 + 2.943 * load) * sin(1.05 + q) - 1.5 * sin(1.05)  # u is beside what holds the empty arm
    d: {q: w, w: (u + $push - (0.05 + 0.15 * load) * w - gravity) / (0.05 + 0.09 * load)}
  sensors: {type: sensor, in: body, noise: [0.001, 0.02]}
  error:   {type: select, in: body, elements: [q]}
