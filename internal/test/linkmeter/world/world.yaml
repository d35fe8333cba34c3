name: linkmeter
linger: 60s
maps:
  field: {}
