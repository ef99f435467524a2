version: 1
description: The whole imitation controller, from a demonstrator's joint angles to targets for the same joints.
inputs: [angles]
optional:
  - label    # names the movement that is shown
  - learn    # while 0, no movement is learned
  - watch    # while 0, the imitator carries on by itself
  - initial  # the imitator's own angles, so that the targets start where it is
outputs:
  target: basic.target
  target_rate: basic.target_rate
  unknown: adaptive.unknown
  recognised: adaptive.recognised
params:
  groups: unset    # each map's joints, like {arm: [pan, lift], wrist: [flex, roll]}; the humanoid's, if unset
  maps: unset      # a file to start from, written by --save or `blockrun train`
  frozen: false
  method: default  # or paper
  in_phase: unset
  size: unset
  capacity: unset
  fade: unset
  lag: unset       # how far behind it follows, which is 0.4 of `fade`. A rhythm is executed only if it does better
blocks:
  estimate: {type: observer.yaml, in: angles, lag: $lag}
  adaptive:
    type: adaptive_primitives.yaml
    in: {frequency: estimate.frequency, amplitude: estimate.amplitude, still: estimate.still, label: label, learn: learn,
         angles: angles}
    groups: $groups
    maps: $maps
    frozen: $frozen
    method: $method
    size: $size
    capacity: $capacity
  basic:
    type: basic_primitives.yaml
    in: {frequency: adaptive.frequency, amplitude: adaptive.amplitude, phase: estimate.phase, trusted: estimate.trusted,
         posture: estimate.posture, watch: watch, initial: initial}
    method: $method
    in_phase: $in_phase
    fade: $fade
