name: trial
linger: 1m
limits:
  command_timeout: 20s

maps:
  yard:
    chunk_size: 10
    loop: {x: 1000}
