version: 1
description: A Unitree Go1 stands up, walks under a trained policy, and damps its joints if it falls. See docs/go1.md.
rate: 250 Hz                                  # as much as one CAN bus carries for twelve drives
duration: 13 s
params:
  robot: go1/scene_mjx_fullcollisions_flat_terrain.xml
  policy: go1/go1_policy.onnx
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
           RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]  # the policy's order
  home: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]                            # in rad
  kp: 35 N m/rad
  kd: 0.5 N m s/rad
  damping: 2 N m s/rad
  latency: unset                              # 4 ms to 16 ms, to run the policy beside the loop
  speed: 0.8 m/s
  shove: 0 N                                  # from the side, in simulation, for 0.2 s after 6 s
blocks:
  attitude: {type: attitude, in: [gyro, acceleration]}
  gyro:         {type: select, in: imu, elements: [gx, gy, gz]}
  acceleration: {type: select, in: imu, elements: [ax, ay, az]}
  velocity:     {type: select, in: imu, elements: [vx, vy, vz]}
  mode:
    type: state_machine
    in: {ask: operator, down: attitude.down}
    let:
      upright: -down[2] > cos(25 deg)
      fallen: -down[2] < cos(60 deg)
    states:
      limp:  {stand: ask.stand and upright and not ask.rest}
      stand: {damp: fallen or ask.rest, walk: ask.walk and elapsed > 2 s}
      walk:  {damp: fallen or ask.rest, halt: not ask.walk}
      halt:  {damp: fallen or ask.rest, walk: ask.walk, stand: elapsed > 1 s}   # the policy brings it to rest
      damp:  {limp: elapsed > 3 s and upright and not ask.stand}
  stepping: {type: formula, in: mode, y: mode.walk or mode.halt}
  wanted:   {type: formula, in: {mode: mode, ask: operator}, y: "mode.walk * [ask.forward, ask.sideways, ask.turn]"}
  observation:
    type: formula
    rate: 50 Hz
    while: stepping
    in: {v: velocity, w: gyro, down: attitude.down, q: legs.position, dq: legs.velocity, last: last_action, u: wanted}
    y: join(v, w, down, q - $home, dq, last, u)
  policy:
    type: onnx
    in: observation
    file: $policy
    rate: 50 Hz
    while: stepping
    background: {latency: $latency, initial: 0}   # an action of 0 is the home pose
  last_action: {type: delay, in: policy, while: stepping}
  command:
    type: formula
    in: [mode, stepping, policy]
    let:
      kp: $kp if mode.stand or stepping else 0
      kd: 0 if mode.limp else $damping if mode.damp else $kd
    y: $home + 0.5 * policy if stepping else $home
    names: $joints
rigs:
  sim:
    blocks:
      operator: &script
        type: formula
        y: {forward: $speed, sideways: 0 m/s, turn: 0 rad/s, stand: 0.5 s < t < 1 s, walk: 3 s < t < 10.5 s, rest: 0}
      legs: &legs
        type: mit
        in: {u: command, kp: command.kp, kd: command.kd}
        robot: $robot
        joints: $joints
        ids: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
        ranges: [[12.5, 30, 40]]
        max_speed: 30 rad/s
        max_effort: [23.7, 23.7, 35.5, 23.7, 23.7, 35.5, 23.7, 23.7, 35.5, 23.7, 23.7, 35.5]
        max_kp: $kp
        max_kd: $damping
        margin: 6 deg
        stop: damp
      body: &body
        type: mujoco
        in: {u: legs, push: push}
        file: $robot
        keyframe: pre_recovery                # lying on its belly
        imu: imu
        push_at: trunk
      push: &push {type: formula, y: ["0 N", "$shove if 6 s <= t < 6.2 s else 0", "0 N"]}
      imu: &imu
        type: mux
        in: [body.gyro, body.accelerometer, body.local_velocity]
        names: [gx, gy, gz, ax, ay, az, vx, vy, vz]
    metrics: &pace
      speed: {mean: velocity.y.vx, from: 4 s, to: 10.25 s, above: 0.9 * $speed, below: 1.1 * $speed}
  sim_gamepad:
    blocks:
      operator: &gamepad
        type: gamepad
        controls: [left_y, left_x, right_x, a, right_shoulder, b]
        names: [forward, sideways, turn, stand, walk, rest]
        scale: [$speed, -0.4 m/s, -1 rad/s, 1, 1, 1]
        deadman: left_shoulder
        initial: 0
        on_silence: initial                   # so it halts, and then stands
      legs: *legs
      body: *body
      push: *push
      imu: *imu
  real:
    blocks:
      operator: *gamepad
      legs: &drives {<<: *legs, port: "socketcan:can0"}
      imu: &sensor
        type: line_sensor
        port: /dev/ttyACM0
        baud: 2000000
        channels: {gx: rad/s, gy: rad/s, gz: rad/s, ax: m/s^2, ay: m/s^2, az: m/s^2, vx: m/s, vy: m/s, vz: m/s}
  real_script:
    blocks: {operator: *script, legs: *drives, imu: *sensor}
    metrics: *pace
log: [mode, velocity, attitude.down, command, legs.position]
metrics:
  falls: {max: mode.fallen, below: 1}
