# Apply this after retail.yaml, to read users, orders and products from the shop and not from an imported copy.
tenant: retail

sources:
  user:
    url: ${SHOP_URL}/users/{{ id }}
    owner: response.user_id
  order:
    url: ${SHOP_URL}/orders/{{ id }}
    owner: response.user_id
  product:
    url: ${SHOP_URL}/products/{{ id }}
