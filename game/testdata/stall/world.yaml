name: stall
linger: 1s
limits:
  idle_timeout: 5s

# Groups are 20 m wide, with a margin of 1 m.
maps:
  field: {group_chunks: 5}
  orchard: {group_chunks: 5, placed: orchard.csv}
  cellar: {group_chunks: 5, instanced: true, placed: orchard.csv}
