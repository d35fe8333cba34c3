name: herd
tick_rate: 20

# Groups are 40 m wide, and their logic runs with no viewer.
maps:
  plain: {always_on: true}
