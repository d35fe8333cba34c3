name: shooter
tick_rate: 30
linger: 3s

maps:
  # Groups are only 12 m wide, so that players, wolves and bolts cross borders all the time.
  forest:
    chunk_size: 4
    group_chunks: 3
    buffer: 2
    placed: forest.csv
