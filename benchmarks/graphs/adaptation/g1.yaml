version: 1
description: The standing G1. Its error is the pitch of the pelvis and of the torso.
inputs: [u, load]
outputs: {y: robot.y, error: error}
blocks:
  robot: {type: ../../../graphs/subgraphs/g1_body.yaml, in: [u, load]}
  error: {type: mux, in: [robot.pitch, robot.torso_pitch]}
