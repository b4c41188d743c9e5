name: shop
config-version: 2
profile: shop
