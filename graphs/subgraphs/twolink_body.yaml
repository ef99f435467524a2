version: 1
description: The eMOSAIC paper's two-link robot (section 3.1).
inputs: [torque]
outputs: {x: state, position: body.position, velocity: body.velocity}
params:
  disturbance: 0  # the standard deviation of a torque on each joint
  scale: 1
blocks:
  shake: {type: noise, std: [$disturbance, $disturbance]}
  total: {type: sum, in: [torque, shake]}
  body:  {type: planar_chain, in: total, mass: [5, 5], length: 0.5, friction: 0.1, scale: $scale}
  state: {type: mux, in: [body.position.0, body.lean, body.velocity.0, body.lean_rate],
          names: [root, com, root_rate, com_rate]}
