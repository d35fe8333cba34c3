name: pond
tick_rate: 20

maps:
  ice: {}
