version: 1
description: The lift by the paper's rule, on the real CB-i's models (its Table 3).
rate: 500 Hz
duration: 10 s
params:
  cbi: models/cbi_lift_published.yaml
  modules: [empty, loaded]  # --set modules=empty uses only the first module
  control: 1                # --set control=0 turns the controller off
  payload_at: 3 s
  continuity: 132 ms        # the paper's rho, 1 / (15 x 0.504 Hz)
  noise:                    # the covariances that the controller assumes
    sensor: [1e-6, 1e-6, 1e-6, 1e-4, 1e-4, 1e-4]
    process: [1e-12, 1e-12, 1e-12, 1e-8, 1e-8, 1e-8]
blocks:
  module:
    type: subgraphs/emosaic_module.yaml
    each: {model: $cbi}
    only: $modules
    in: {y: sensors, u: joints, estimate: estimate}
    Q: [0, 0, 1, 0, 0, 1]
    R: 0.01
    <<: &noise {sensor_noise: $noise.sensor, process_noise: $noise.process}
  weights:  {type: responsibility, in: [module.innovation, module.correction],
             rule: paper, continuity: $continuity, <<: *noise}
  estimate: {type: blend, in: [weights, module.x]}
  command:  {type: blend, in: [weights, module.command]}
  enable:   {type: gain, in: command, k: $control}
rigs:
  sim:
    blocks:
      joints:  {type: actuator, in: enable}
      payload: {type: step, at: $payload_at}
      robot:   {type: switching_plant, in: [joints, payload], model: $cbi, x0: [-0.432, 0.226, 0.009, 0, 0, 0],
                noise: [1e-6, 1e-6, 1e-6, 1e-4, 1e-4, 1e-4]}
      sensors: {type: sensor, in: robot, noise: [1e-3, 1e-3, 1e-3, 1e-2, 1e-2, 1e-2]}
log: [robot.x.gyro, weights, joints]
metrics:
  peak_pitch: {peak: robot.x.gyro, below: 1 deg}
