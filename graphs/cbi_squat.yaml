version: 1
description: eMOSAIC keeps the CB-i humanoid upright as it squats.
rate: 500 Hz
duration: 10 s
params:
  cbi: models/cbi_squat.yaml  # learned by `blockrun identify`
  modules: unset              # --set modules=standing uses only the first module
  reach: 0.3 rad              # the most added to a joint's target; --set reach=0 uses only the PD servos
  frequency: 0.5 Hz
  rule: markov                # or paper
  mixing: false
  drift: 0 Hz                 # as in the paper, the modules estimate no disturbance
  R: 3
blocks:
  cpg:     {type: cpg, frequency: $frequency, amplitude: [0.35 rad, -0.7 rad, 0.35 rad, 0 rad]}
  emosaic: {type: subgraphs/emosaic.yaml, in: [sensors.y, add], models: $cbi, modules: $modules,
            Q: [0, 1, 0, 1], R: $R, rule: $rule, continuity: 132 ms, mixing: $mixing, drift: $drift,
            hold_bias: false}
  add:     {type: saturation, in: emosaic, min: -$reach, max: $reach}
  servo:   {type: subgraphs/cbi_servo.yaml, in: [add, sensors.position, sensors.velocity, cpg, cpg.rate]}
rigs:
  sim:
    blocks:
      robot:   {type: subgraphs/cbi_body.yaml, in: servo}
      sensors: {type: subgraphs/cbi_sensors.yaml, in: robot}
log: [robot.pitch, cpg.phase, emosaic.weights, add, robot.pressure]
metrics:
  peak_pitch: {peak: robot.pitch, below: 2 deg}
  pressure:   {peak: robot.pressure}
