name: hike
tick_rate: 2
maps:
  moor: {}
