version: 1
description: Maps learn from one recording. `blockrun train` runs this for each, and its --set changes these params.
rate: 100 Hz
duration: 28 s
params:
  file: ../models/figure8.bvh
  reader: mocap    # or csv_source
  labels: [none]   # those of all the recordings
  shown: [1]       # 1 for the label of this one
  channels: unset  # of a BVH or AMC file
  fps: unset
  skip: unset
  columns: unset   # of a CSV file
  time: unset
  from_first_row: unset
  groups: unset    # each map's joints, like {arm: [pan, lift]}; the humanoid's, if unset
  maps: unset      # a file to go on from
  method: default
  size: unset
  capacity: unset
blocks:
  recording: {type: $reader, file: $file, channels: $channels, fps: $fps, skip: $skip, columns: $columns,
              time: $time, from_first_row: $from_first_row}
  label:     {type: constant, value: $shown, names: $labels}
  playing:   {type: input, initial: 1}
  estimate:  {type: oscillation_estimator, in: recording}
  adaptive:
    type: ../subgraphs/adaptive_primitives.yaml
    in: [estimate.frequency, estimate.amplitude, estimate.still, label, playing, recording]
    groups: $groups
    maps: $maps
    method: $method
    size: $size
    capacity: $capacity
log: [adaptive.recognised]
