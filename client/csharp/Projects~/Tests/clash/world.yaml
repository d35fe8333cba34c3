# Its names are those that generated C# could trip over.
name: system
maps:
  maps: {}
  to-string: {}
teams:
  teams: {}
