name: garden

# Groups are 20 m wide, with a margin of 1 m.
maps:
  lawn: {group_chunks: 5, always_on: true}
