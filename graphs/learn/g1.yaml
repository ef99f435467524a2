version: 1
description: Shakes the Unitree G1, with one payload and at one depth of its squat.
rate: 500 Hz
duration: 40 s
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  payload: 0 kg
  bend: 0 rad
  state: unset
  shake: [0.0015 rad, 0.003 rad, 0.004 rad]
blocks:
  payload: {type: constant, value: $payload}
  depth:   {type: constant, value: $bend}
  sink:    {type: trajectory, in: {goal: depth}, initial: 0 rad, max_speed: 0.5 rad/s, max_acceleration: 2 rad/s^2}
  shake:   {type: smooth_noise, std: $shake, cutoff: 4 Hz}
  add:  # it leans back from the payload, so that its feet stay flat
    type: formula
    in: {shake: shake, payload: payload}
    y:
      ankle_add: shake[0] + 0.0052 * payload
      hip_add: shake[1] + 0.004 * payload
      waist_add: shake[2] - 0.008 * payload
    unit: rad
  robot:   {type: ../subgraphs/g1_body.yaml, in: {add: add, payload: payload, bend: [sink, sink.velocity]},
            robot: $robot, state: $state}
log: [robot.y, add, payload, depth]
