version: 1
description: eMOSAIC keeps the Unitree G1 upright as it squats.
rate: 500 Hz
duration: 8 s
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  g1: models/g1_squat.yaml  # learned by `blockrun identify`
  modules: unset            # --set modules=standing uses only the first module
  reach: 0.2 rad            # the most added to a joint's target; --set reach=0 uses only the PD servos
  frequency: 0.5 Hz
  depth: 0.35 rad           # of the ankles and hips; the knees bend twice as far
  bound: 2 deg
blocks:
  cpg:     {type: cpg, frequency: $frequency, amplitude: [$depth]}
  balance: {type: subgraphs/g1_balance.yaml, in: robot.y, models: $g1, modules: $modules, reach: $reach}
rigs:
  sim:
    blocks:
      robot: {type: subgraphs/g1_body.yaml, in: &commands {add: balance, bend: [cpg, cpg.rate]}, robot: $robot}
    log: [robot.torso_pitch, robot.body.position.pelvis_z]
    metrics: {peak_torso_pitch: {peak: robot.torso_pitch, below: 2 deg}}
  can:
    blocks:
      robot: {type: subgraphs/g1_can.yaml, in: *commands, robot: $robot}
log: [robot.pitch, cpg.phase, balance.weights, balance.add]
metrics:
  peak_pitch: {peak: robot.pitch, below: $bound}
