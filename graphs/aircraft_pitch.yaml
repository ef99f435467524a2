# The model, the design and the specification are those of the Control Tutorials for MATLAB and Simulink (University of
# Michigan), "Aircraft Pitch: Frequency Domain Methods for Controller Design". The bounds on the margins are added.
# As there, the elevator has no limit.
version: 1
description: A lead compensator, K (T s + 1) / (alpha T s + 1), pitches an airliner up by 0.2 rad.
rate: 100 Hz
duration: 20 s
params:
  K: 10
  T: 0.55
  alpha: 0.04
  goal: 0.2 rad
tunable: {K: [0.1, 30], T: [0.05, 2], alpha: [0.01, 1]}
blocks:
  target: {type: step, at: 0 s, after: $goal}
  error:  {type: sum, signs: "+-", in: [target, pitch]}
  elevator:
    type: transfer_function
    in: error
    num: [$K * $T, $K]
    den: [$alpha * $T, 1]
    continuous: true
    method: tustin
    unit: rad
rigs:
  sim:
    blocks:
      pitch:
        type: transfer_function
        in: elevator
        num: [1.151, 0.1774]
        den: [1, 0.739, 0.921, 0]
        continuous: true
        unit: rad
log: [target, pitch, elevator]
metrics:
  overshoot:    {overshoot: pitch, target: $goal, below: 10 %}
  rise:         {rise_time: pitch, target: $goal, below: 2 s}
  settling:     {settling_time: pitch, target: $goal, below: 10 s}
  steady_error: {peak: error, from: 15 s, below: 0.02 * $goal}
  phase_margin: {phase_margin: elevator, above: 60 deg}
  gain_margin:  {gain_margin: elevator, above: 12 dB}
  effort:       {rms: elevator}
