name: meadow

maps:
  # 8 m groups, so that a runner crosses a border about every second.
  meadow:
    chunk_size: 2
    group_chunks: 4
    buffer: 2

  # One entity is enough to fill the foreground, and one the midground.
  moor:
    levels:
      foreground: {count: 1}
      midground: {count: 1}

  burrow:
    chunk_size: 16
    instanced: true
