name: demo
maps:
  meadow:
    placed: meadow.csv
