version: 1
description: The eMOSAIC paper's pendulum.
inputs: [u, load]
outputs: {y: robot.y, error: error}
blocks:
  robot: {type: ../../../graphs/subgraphs/pendulum.yaml, in: [u, load]}
  error: {type: select, in: robot.x, elements: [angle]}
