version: 1
description: A motor's model follows the current in a log, and its speed is compared with the logged one.
rate: 200 Hz
duration: 2 s
params:
  data: models/motor_log.csv  # made by learn/make_motor_log.py
  k: 0.05 Nm/A
  J: 1e-4 kg m^2              # J and b are guesses, for `blockrun tune` to correct
  b: 1e-5 Nm s/rad
tunable:
  J: [1e-6 kg m^2, 1e-3 kg m^2]
  b: [1e-7 Nm s/rad, 1e-2 Nm s/rad]
blocks:
  logged: {type: csv_source, file: $data, columns: [current, speed], hold: true}
  motor:
    type: ode
    in: {i: logged.y.current}
    state: {w: 0 rad/s}
    d: {w: ($k * i - $b * w) / $J}
  error: {type: sum, signs: "+-", in: [motor.x.w, logged.y.speed]}
log: [motor.x.w, logged.y.speed, logged.y.current]
metrics:
  misfit: {rms: error}
