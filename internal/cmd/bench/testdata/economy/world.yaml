name: economy
maps:
  town: {chunk_size: 4, group_chunks: 10}
