name: yard
tick_rate: 10
linger: 1s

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
    placed: cellar.csv

  dungeon:
    chunk_size: 4
    group_chunks: 5
    instanced: true
    always_on: true
    placed: dungeon.csv

  keep:
    chunk_size: 4
    group_chunks: 5
    instanced: true
    always_on: true
    placed: dungeon.csv
    drop_when_empty: 400ms
    evict_to: {map: plain, at: [3, 3, 5]}
