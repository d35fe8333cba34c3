name: globe
tick_rate: 10
linger: 1s

maps:
  # Eight groups each way, so that the origin is a corner of all three seams.
  planet:
    chunk_size: 4
    group_chunks: 5
    loop: {x: 160, y: 160, z: 160}
    removal_delay: 500ms
    levels:
      foreground: {count: 3}
      midground: {count: 3}

  # The least period that fits, on one axis, with sharp borders.
  ring:
    chunk_size: 4
    group_chunks: 5
    loop: {y: 80}
    removal_delay: 0s
    border_margin: 0

  quay:
    chunk_size: 4
    group_chunks: 5
