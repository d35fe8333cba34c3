name: shop
maps:
  town: {}
