name: archery
tick_rate: 30

maps:
  # 16 m groups, so that an arrow crosses borders.
  lawn:
    chunk_size: 4
    group_chunks: 4
    buffer: 4

  # The viewer's own archer fills the foreground, and one post the midground.
  fair:
    chunk_size: 4
    group_chunks: 4
    buffer: 4
    levels:
      foreground: {count: 1}
      midground: {count: 1}
