name: range
tick_rate: 30

maps:
  # The shooter fills the foreground of the second map, and a decoy the midground of the third.
  foreground:
    buffer: 2
  midground:
    buffer: 2
    levels:
      foreground: {count: 1}
  background:
    buffer: 2
    levels:
      foreground: {count: 1}
      midground: {count: 1}

  # 8 m groups.
  alley:
    chunk_size: 2
    group_chunks: 4
    buffer: 2

  # A wall stands at x = 5.
  yard: {}
