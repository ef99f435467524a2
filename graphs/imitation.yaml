version: 1
description: A humanoid learns arm movements by watching 80 of them, and then imitates a figure 8.
rate: 100 Hz
duration: 900 s
params:
  movements: 80
  then: vertical_8  # or horizontal_8, wading, waving
  frequency: 0.8 Hz
  noise: 0.02 rad
  method: default   # or paper
  maps: unset       # a file that --save wrote, to start from
  frozen: false
  judged_from: 890 s
blocks:
  teacher:  {type: demonstrator, movements: $movements, then: $then, then_frequency: $frequency}
  seen:     {type: sensor, in: teacher, noise: $noise}
  estimate: {type: subgraphs/observer.yaml, in: seen}
  adaptive: {type: subgraphs/adaptive_primitives.yaml, method: $method, maps: $maps, frozen: $frozen,
             in: [estimate.frequency, estimate.amplitude, estimate.still, teacher.label, teacher.teaching, seen]}
  basic:    {type: subgraphs/basic_primitives.yaml, method: $method,
             in: [adaptive.frequency, adaptive.amplitude, estimate.phase, estimate.trusted, estimate.posture]}
  shown:    {type: arm_kinematics, in: teacher}
  miss:     {type: sum, signs: "+-", in: [shown.hands, actuators.hands]}
rigs:
  sim:
    blocks:
      actuators: {type: subgraphs/humanoid.yaml, in: [basic.target, basic.target_rate]}
  kinematic:  # needs no MuJoCo
    blocks:
      actuators: {type: arm_kinematics, in: basic.target}
log: [adaptive.recognised, adaptive.unknown, basic.target]
metrics:
  hand_error: {peak: miss, from: $judged_from, below: 3 cm}
  unknown:    {mean: adaptive.unknown, from: $judged_from, below: 1 %}
