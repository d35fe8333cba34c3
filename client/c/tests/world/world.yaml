name: attic
maps:
  loft: {}
