version: 1
description: A mass on a spring that is a user's block, from my_blocks.py.
rate: 1 kHz
duration: 5 s
params:
  damping: 2 N s/m
blocks:
  spring:
    type: my_blocks.py:Spring
    in: [mass.x.position, mass.x.velocity]
    k: 40 N/m
    hardening: 2000 N/m^3
    damping: $damping
  mass:  # 1 kg
    type: state_space
    in: spring
    continuous: true
    A: [[0, 1], [0, 0]]
    B: [[0], [1]]
    state: {position: m, velocity: m/s}
    x0: [20 cm, 0]
log: [mass.x, spring]
metrics:
  settling: {settling_time: mass.x.position, within: 5 mm, below: 4 s}
