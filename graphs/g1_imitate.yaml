version: 1
description: The Unitree G1 imitates a recording with both arms, while eMOSAIC keeps it upright.
rate: 500 Hz
duration: 21 s
params:
  robot: package://example-robot-data/robots/g1_description/urdf/g1_29dof_rev_1_0.urdf
  file: models/exercises.bvh
  fps: unset            # the file's own, if unset
  maps: maps/arms.yaml  # learned by imitation.yaml or `blockrun train`
  modules: unset        # --set modules=empty uses only the first module
  reach: 0.2 rad        # the most that eMOSAIC adds to a joint's target; --set reach=0 uses only the PD servos
  lead: 30 ms           # the lag of the imitator and the servos
  lean: 0.037 rad       # of the legs, so that the weight stays off the heels when the arms hang
  momentum: [2.5, 2.3, 0.8]  # kg m^2/s: the most that the arms may roll, pitch and turn the robot about its feet
  sway: 3.4 deg              # of the waist, at which they get half of that
  clearance: 3 cm
  bound: 2 deg
blocks:
  person:   {type: mocap, rate: 100 Hz, file: $file, channels: arms, fps: $fps}
  imitator: {type: subgraphs/imitator.yaml, rate: 100 Hz, in: person, maps: $maps, frozen: true, fade: 40 ms, lag: 20 ms}
  joining:  # from the robot's first pose, with its forearms forward, to the imitator's in half a second
    type: formula
    rate: 100 Hz
    in: {u: imitator.target, speed: imitator.target_rate}
    let: {share: "(1 - cos(pi * min(2 * t, 1))) / 2"}
    y: share * (u + $lead * speed) + (1 - share) * [0, 0, 0, 0, 0, 0, 1.4, 1.4]
    names: [left_aa, left_fe, left_hr, right_aa, right_fe, right_hr, left_elbow, right_elbow]
  allowance:  # if the arms set the trunk ringing, at 14 rad/s, they slow down at once and recover in 2 s
    type: formula
    rate: 100 Hz
    in: {state: robot.y, last: allowed}
    let: {ringing: "hypot(state.waist, state.waist_rate * 1 s / 14)"}
    y: min(1 / (1 + (ringing / $sway)^4), last + dt / 2 s)
  allowed: {type: delay, rate: 100 Hz, in: allowance, initial: 1}
  retarget:
    type: retarget
    rate: 100 Hz
    in: [joining, robot.position, allowance]
    robot: $robot
    left: [left_shoulder_roll_link, left_elbow_link, left_wrist_yaw_link]
    right: [right_shoulder_roll_link, right_elbow_link, right_wrist_yaw_link]
    max_speed: 8 rad/s
    pivot: [0, 0, -0.78]
    max_momentum: $momentum
    clearance: $clearance  # the servos overshoot, so these keep clear of the trunk and slow before the stops
    braking: 0.1 s
    min: [-2.7, 0.12, -2.4, -0.9, -2.7, -2.1, -2.4, -0.9]
    max: [2.5, 2.1, 2.4, 1.9, 2.5, -0.12, 2.4, 1.9]
  arms:    {type: formula, rate: 100 Hz, in: {q: retarget}, y: "join(q[0:4], [0, 0, 0], q[4:8], [0, 0, 0])"}
  speeds:  {type: derivative, rate: 100 Hz, in: arms, cutoff: 20 Hz}
  weight:  # the legs lean back as the arms reach forward, and forward as they reach back
    type: kinematics
    rate: 100 Hz
    in: {q: retarget}
    robot: $robot
    frame: torso_link
    joints: [left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
             right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint]
  counter: {type: formula, in: {torque: weight.gravity}, y: "$lean + 0.009 * (torque[0] + torque[4])"}
  lean:    {type: low_pass, in: counter, cutoff: 1.5 Hz, initial: 0}
  leaning: {type: formula, in: {state: robot.y, lean: lean}, y: "state + lean * [0, 1, 0, 0, 0, 0, 0, 0]"}
  balance:  # softer at the waist than the lift's, as arms that hang leave the torso less inertia
    type: subgraphs/g1_balance.yaml
    in: leaning
    modules: $modules
    reach: $reach
    Q: [10, 3, 0, 1, 0.03, 0.03, 0, 0.01]
    R: [3, 3, 10]
  add: {type: formula, in: [balance, lean], y: "balance + lean * [-1, 1, 0]"}
rigs:
  sim:
    blocks:
      robot: {type: subgraphs/g1_body.yaml, in: {add: add, arms: arms, arms_rate: speeds}, robot: $robot}
log: [robot.pitch, imitator.recognised, retarget.miss, balance.weights, robot.position]
metrics:
  peak_pitch: {peak: robot.pitch, below: $bound}
  limb_error: {rms: retarget.miss, below: 10 deg}
