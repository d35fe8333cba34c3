name: party
tick_rate: 10
linger: 500ms

teams:
  party: {anywhere: true, sees_hidden: true}
  band: {anywhere: true}
  guild: {sees_hidden: true}

maps:
  plain:
    chunk_size: 4
    group_chunks: 5
    removal_delay: 500ms
    levels:
      foreground: {count: 4}
      midground: {count: 3}

  cellar:
    chunk_size: 4
    group_chunks: 5
    removal_delay: 0s
    border_margin: 0
    background: map

  # Only players who follow their avatars here view this map.
  hill:
    chunk_size: 4
    group_chunks: 5
    placed: hill.csv

  dungeon:
    chunk_size: 4
    group_chunks: 5
    instanced: true
