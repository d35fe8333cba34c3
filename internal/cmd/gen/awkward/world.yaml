name: awkward
maps:
  go-to: {}
  go_to: {}
  9lives: {}
