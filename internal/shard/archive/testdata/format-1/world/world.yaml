name: harbour
linger: 1s

maps:
  # The usual map: 20 m groups, a 1 m margin, and placed entities near [500, 500, 5].
  coast:
    chunk_size: 4
    group_chunks: 5
    placed: coast.csv

  # Lies over coast. What leaves the buffer leaves the view at once, and borders are sharp.
  caves:
    chunk_size: 4
    group_chunks: 5
    removal_delay: 0s
    border_margin: 0

  # All of it is in view, and six entities are enough to reach the background.
  regatta:
    chunk_size: 4
    group_chunks: 5
    background: map
    levels:
      foreground: {count: 2}
      midground: {count: 3}

  # 2 m groups seen 10 m out, for constant hand-overs that never leave the view.
  market:
    chunk_size: 0.5
    group_chunks: 4
    buffer: 5
    levels:
      foreground: {count: 1000}

  # Exists only as copies, such as wreck/7.
  wreck:
    chunk_size: 4
    group_chunks: 5
    instanced: true
    placed: wreck.csv

  # Keeps the default 40 m groups, and runs unwatched.
  farm:
    always_on: true
