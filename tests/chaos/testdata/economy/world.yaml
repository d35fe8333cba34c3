name: economy
tick_rate: 10

# Groups are 4 m wide, so a trader crosses a border about once a second.
maps:
  bazaar: &small {chunk_size: 4, group_chunks: 1, always_on: true}
  docks: *small
