version: 1
description: The CB-i's PD servos (Eq. 27), with eMOSAIC's command added to the torso's and the ankle's target.
inputs: [add, position, velocity]
optional: [pattern, pattern_rate]
outputs: {torque: pd}
blocks:
  spread: {type: gain, in: add, k: [[0, 1], [0, 0], [0, 0], [1, 0]]}
  target: {type: sum, in: [spread, pattern]}
  pd:     {type: pd_servo, in: [target, position, velocity, pattern_rate],
           kp: [2000, 40000, 40000, 2000], kd: [100, 200, 200, 100], unit: N m}
