name: party
maps:
  land: {}
teams:
  party: {sees_hidden: true}
  guild: {}
