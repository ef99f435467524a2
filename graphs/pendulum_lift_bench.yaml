version: 1
description: eMOSAIC holds a desk-size pendulum up as it takes a payload, in simulation or on a CAN servo.
rate: 500 Hz
duration: 6 s
params:
  port: socketcan:can0
  endpoints: unset          # a real ODrive's flat_endpoints.json
  late_feedback: true       # readings come a tick late, as on mit and moteus drives; false for odrive
  modules: unset            # which modules to use; `empty` uses only the first
  drift: 1 Hz               # how fast the modules follow a disturbance; 0 is the paper's method
  payload_at: 3 s
blocks:
  state: {type: mux, in: [joint.position, joint.velocity], names: [angle, rate]}
  target:
    type: subgraphs/emosaic.yaml
    in: [state, target]
    models: models/pendulum_bench.yaml
    modules: $modules
    Q: [1, 0.1]
    R: 0.03
    continuity: 164 ms
    drift: $drift
  # Too weak to hold it up alone: gravity pulls with 0.88 N m/rad. The joint's own kp and kd hold it after the run.
  pd: {type: pd_servo, in: [target, joint.position, joint.velocity], kp: 0.3, kd: 0.03}
rigs:
  sim:
    blocks:
      joint:
        type: servos
        in: [pd, body.position, body.velocity]
        late_feedback: $late_feedback
        <<: &joint {joints: [pivot], mode: torque, min: -30 deg, max: 30 deg, max_speed: 10 rad/s, max_effort: 2 N m,
                    kp: 8, kd: 0.4}
      payload: {type: step, at: $payload_at, after: 0.15 kg}
      body:    {type: subgraphs/pendulum_bench.yaml, in: [joint.torque, payload]}
  mit:    {blocks: {joint: {type: mit, in: pd, port: $port, ids: [1], <<: *joint}}}
  odrive: {blocks: {joint: {type: odrive, in: pd, port: $port, ids: [1], endpoints: $endpoints, <<: *joint}}}
  moteus: {blocks: {joint: {type: moteus, in: pd, port: $port, ids: [1], <<: *joint}}}
log: [state.y.angle, target.weights, joint.applied]
metrics:
  peak_angle: {peak: state.y.angle, below: 5 deg}
  cost:       {cost: state, Q: [1, 0.1], input: target, R: 0.03}
