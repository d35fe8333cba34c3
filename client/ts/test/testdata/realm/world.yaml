name: realm

teams:
  party: {anywhere: true}

maps:
  town: {}
  moor: {}
