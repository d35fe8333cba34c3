name: bank
maps:
  hall: {}
limits:
  commands_in_flight: 8
