name: rink

maps:
  ice: {}
  # The default levels, and all of it in view.
  plain:
    background: map
