name: market

maps:
  town:
    placed: stalls.csv
