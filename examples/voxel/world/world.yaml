name: voxel
linger: 2s

maps:
  # A group is one chunk here, so that a short walk crosses a border.
  overworld:
    chunk_size: 16
    group_chunks: 1
    placed: overworld.csv

  # Each player gets a copy.
  dungeon:
    instanced: true
    placed: dungeon.csv

  # No portal leads here, and it runs all the same.
  henhouse:
    group_chunks: 1
    always_on: true
    placed: henhouse.csv
