# An online shop's support agent cancels, changes, returns and exchanges orders for one customer at a time.
# The rules follow the retail policy of Sierra Research's tau2-bench (MIT). Load that data set's tables with:
#   countersign import retail user users.json --owner user_id
#   countersign import retail order orders.json --owner user_id
#   countersign import retail product products.json
# retail-live.yaml reads them from the shop instead.
tenant: retail
name: Retail Shop
timezone: America/New_York

roles:
  customer:
    tools: {"*": [propose, approve_own]}
  support_agent:
    tools: {"*": [propose]}
  staff:
    tools: {"*": [view, approve]}
  reviewer:
    tools: {"*": [view, resolve]}
  admin:
    tools: {"*": [view]}
    manage: [access, contracts, records, delegations, audit]
  backend:
    manage: [records, delegations]

principals:
  support-bot: {kind: agent, roles: [support_agent]}
  storefront: {kind: service, roles: [backend]}
  sam: {kind: person, name: Sam Okafor, email: sam@retail.example, roles: [staff]}
  rita: {kind: person, name: Rita Novak, email: rita@retail.example, roles: [reviewer]}
  ada: {kind: person, name: Ada Weiss, email: ada@retail.example, roles: [admin]}

destinations:
  shop:
    type: http
    url: ${SIMULATOR_URL}/changes
    timeout: 5s
    receipt: response.id
    deduplicates_for: 24h
    lookup: {url: "${SIMULATOR_URL}/changes/by-key/{{ key }}", every: 1s}

tools:
  cancel_pending_order:
    description: Cancel a pending order, and refund it to the way it was paid.
    effect: irreversible
    arguments:
      type: object
      additionalProperties: false
      required: [order_id, reason]
      properties:
        order_id: &order_id {type: string, pattern: "^#W[0-9]{7}$"}
        reason: {enum: [no longer needed, ordered by mistake]}
    records: &order_and_user
      order: &order {kind: order, id: args.order_id, owned: true}
      user: &user {kind: user, id: principal.id, owned: true}
    target: &the_order '"order/" + order.id'
    let:
      paid: &paid |
        sum(order.payment_history.map(p, minor(p.amount, "USD") * (p.transaction_type == "payment" ? 1 : -1)))
    rules:
      - &must_be_pending
        deny: wrong_status
        when: order.status != "pending"
        because: The order is {{ order.status }}, and only a pending order can be changed or cancelled.
      # An imported copy of the order does not show what was sent since the import.
      - &must_be_open
        deny: order_closed
        when: 'earlier.exists(e, !(e.tool in ["modify_pending_order_address", "modify_pending_order_payment"]))'
        because: The order has been cancelled, returned or had its items changed, or a request for that is under way.
    summary: Cancel order {{ order.id }} and refund {{ money(paid, "USD") }}
    recipient: user.email
    amount: {minor: paid, currency: '"USD"'}
    message: >-
      We are cancelling order {{ order.id }} ({{ args.reason }}). {{ money(paid, "USD") }} goes back to the way you
      paid: at once to a gift card, and otherwise in 5 to 7 business days.
    show: &order_facts
      Status: order.status
      Items: order.items.map(i, i.name).join(", ")
    caps: &caps
      - {name: changes_per_day, limit: 2000, period: day}
      - {name: changes_per_customer, per: user.id, limit: 20, period: day}
    send:
      to: shop
      body: {action: '"cancel_pending_order"', arguments: args, notify: recipient, note: message}
    accepted: The shop has accepted the cancellation. A refund to a card or PayPal takes 5 to 7 business days.
    examples:
      - name: a delivered order cannot be cancelled
        records: {order: {status: delivered}}
        arguments: &cancellation {order_id: "#W0000001", reason: no longer needed}
        expect: {deny: wrong_status}
      - name: nor can one whose items were changed
        records: {order: {status: pending}}
        earlier: [{tool: modify_pending_order_items}]
        arguments: *cancellation
        expect: {deny: order_closed}

  modify_pending_order_address:
    description: Change where a pending order is shipped.
    effect: staff_reversible
    arguments:
      type: object
      additionalProperties: false
      required: [order_id, address1, address2, city, state, country, zip]
      properties:
        order_id: *order_id
        <<: &address
          address1: {type: string, minLength: 1, maxLength: 100}
          address2: {type: string, maxLength: 100}
          city: {type: string, minLength: 1, maxLength: 60}
          state: {type: string, pattern: "^[A-Z]{2}$"}
          country: {const: USA}
          zip: {type: string, pattern: "^[0-9]{5}(-[0-9]{4})?$"}
    records: *order_and_user
    target: *the_order
    let: &new_address
      address: |
        [args.address1, args.address2, args.city, args.state + " " + args.zip, args.country]
          .filter(part, part != "").join(", ")
    rules: [*must_be_pending, *must_be_open]
    summary: Ship order {{ order.id }} to {{ address }}
    recipient: user.email
    message: Order {{ order.id }} will be shipped to {{ address }}.
    show:
      <<: *order_facts
      Ships now to: order.address.address1 + ", " + order.address.city
    caps: *caps
    send:
      to: shop
      body: {action: '"modify_pending_order_address"', arguments: args, notify: recipient, note: message}

  modify_pending_order_payment:
    description: Pay for a pending order in another way, and refund the first payment.
    effect: irreversible
    arguments:
      type: object
      additionalProperties: false
      required: [order_id, payment_method_id]
      properties:
        order_id: *order_id
        payment_method_id: &payment_method_id {type: string, pattern: "^[a-z_]{1,20}_[0-9]{1,12}$"}
    records: *order_and_user
    target: *the_order
    let:
      method: &method user.payment_methods[args.payment_method_id]
      charge: *paid
    rules:
      - *must_be_pending
      - *must_be_open
      - &must_be_their_method
        deny: foreign_payment_method
        when: "!(args.payment_method_id in user.payment_methods)"
        because: The customer has no such payment method.
      - deny: same_payment_method
        when: args.payment_method_id == order.payment_history[0].payment_method_id
        because: The order was paid this way already.
      - deny: payment_already_changed
        when: size(order.payment_history) > 1 || earlier.exists(e, e.tool == "modify_pending_order_payment")
        because: An order's payment method can be changed once.
      - &must_be_covered
        deny: insufficient_balance
        when: method.source == "gift_card" && charge > minor(method.balance, "USD")
        because: >-
          The gift card holds {{ money(minor(method.balance, "USD"), "USD") }}, and {{ money(charge, "USD") }} is needed.
    summary: Charge {{ money(charge, "USD") }} for order {{ order.id }} to {{ args.payment_method_id }}
    recipient: user.email
    amount: {minor: charge, currency: '"USD"'}
    message: >-
      Order {{ order.id }} is now paid with {{ args.payment_method_id }}. We are refunding your first payment of
      {{ money(charge, "USD") }}.
    show: *order_facts
    caps: *caps
    send:
      to: shop
      body: {action: '"modify_pending_order_payment"', arguments: args, notify: recipient, note: message}
    examples:
      - name: a gift card must cover the whole order, to the cent
        records:
          order: {status: pending, payment_history: [{transaction_type: payment, amount: 19.99, payment_method_id: paypal_1}]}
          user: {payment_methods: {gift_card_1: {source: gift_card, balance: 19.98}}}
        arguments: {order_id: "#W0000001", payment_method_id: gift_card_1}
        expect: {deny: insufficient_balance}

  modify_pending_order_items: &swap
    description: Swap items of a pending order for other variants of the same products. It can be done once.
    effect: irreversible
    arguments:
      type: object
      additionalProperties: false
      required: [order_id, item_ids, new_item_ids, payment_method_id]
      properties:
        order_id: *order_id
        item_ids: &item_ids {type: array, minItems: 1, maxItems: 20, items: {type: string, pattern: "^[0-9]{10}$"}}
        new_item_ids: *item_ids
        payment_method_id: *payment_method_id
    records:
      order: *order
      user: *user
      products: {kind: product, id: "order.items.map(i, i.product_id)"}
    target: *the_order
    let:
      method: *method
      places: lists.range(size(args.item_ids))
      old: &old_items args.item_ids.map(id, order.items.filter(i, i.item_id == id)[0])
      variants: old.map(item, products.filter(p, p.id == item.product_id)[0].variants)
      new: places.map(n, variants[n][args.new_item_ids[n]])
      charge: sum(places.map(n, minor(new[n].price, "USD") - minor(old[n].price, "USD")))
      swaps: |
        places.map(n,
          old[n].name + " (" + old[n].options.map(k, k).sort().map(k, old[n].options[k]).join(", ") + ") for ("
          + new[n].options.map(k, k).sort().map(k, new[n].options[k]).join(", ") + ")"
        ).join("; ")
      settlement: |
        charge == 0 ? "nothing to pay"
        : (charge > 0 ? "charge " : "refund ") + money(math.abs(charge), "USD") + " to " + args.payment_method_id
    rules:
      - *must_be_pending
      - *must_be_open
      - &must_be_in_order
        deny: item_not_in_order
        when: args.item_ids.exists(id, size(args.item_ids.filter(x, x == id)) > size(order.items.filter(i, i.item_id == id)))
        because: The order does not hold these items, or not so many of them.
      - &must_pair_up
        deny: unpaired_items
        when: size(args.item_ids) != size(args.new_item_ids)
        because: Give one new item for each old one, in the same order.
      - &must_be_same_product
        deny: other_product
        when: places.exists(n, !(args.new_item_ids[n] in variants[n]))
        because: An item can be swapped only for a variant of the same product.
      - &must_differ
        deny: same_item
        when: places.exists(n, args.new_item_ids[n] == args.item_ids[n])
        because: The new item must differ from the old one.
      - &must_be_available
        deny: unavailable
        when: new.exists(item, !item.available)
        because: A new item is not available.
      - *must_be_their_method
      - *must_be_covered
    summary: Change items of order {{ order.id }}, {{ settlement }}
    recipient: user.email
    amount: {minor: math.abs(charge), currency: '"USD"'}
    message: >-
      In order {{ order.id }} we are swapping {{ swaps }}: {{ settlement }}. After this the order can be neither changed
      nor cancelled.
    show: *order_facts
    caps: *caps
    send:
      to: shop
      body: {action: '"modify_pending_order_items"', arguments: args, notify: recipient, note: message}
    examples:
      - name: a mug cannot become a lamp
        records: &a_mug
          order: {status: pending, items: [{item_id: "0000000001", product_id: mug, price: 8.5}]}
          user: {payment_methods: {gift_card_1: {source: gift_card, balance: 2}}}
          products: [{id: mug, variants: {"0000000002": {available: true, price: 10.5}}}]
        arguments: {order_id: "#W0000001", item_ids: ["0000000001"], new_item_ids: ["0000000009"], payment_method_id: gift_card_1}
        expect: {deny: other_product}
      - name: a gift card that just covers the difference will do
        records: *a_mug
        arguments: {order_id: "#W0000001", item_ids: ["0000000001"], new_item_ids: ["0000000002"], payment_method_id: gift_card_1}
        expect: allow

  exchange_delivered_order_items:
    <<: *swap
    description: Exchange items of a delivered order for other variants of the same products. It can be done once.
    rules:
      - &must_be_delivered
        deny: wrong_status
        when: order.status != "delivered"
        because: The order is {{ order.status }}, and only a delivered order can be returned or exchanged.
      - *must_be_open
      - *must_be_in_order
      - *must_pair_up
      - *must_be_same_product
      - *must_differ
      - *must_be_available
      - *must_be_their_method
      - *must_be_covered
    summary: Exchange items of order {{ order.id }}, {{ settlement }}
    message: >-
      From order {{ order.id }} we are exchanging {{ swaps }}: {{ settlement }}. We will e-mail you how to send the
      items back.
    send:
      to: shop
      body: {action: '"exchange_delivered_order_items"', arguments: args, notify: recipient, note: message}
    examples: []

  return_delivered_order_items:
    description: Take back items of a delivered order, and refund them.
    effect: irreversible
    arguments:
      type: object
      additionalProperties: false
      required: [order_id, item_ids, payment_method_id]
      properties:
        order_id: *order_id
        item_ids: *item_ids
        payment_method_id: *payment_method_id
    records: *order_and_user
    target: *the_order
    let:
      method: *method
      old: *old_items
      refund: sum(old.map(item, minor(item.price, "USD")))
    rules:
      - *must_be_delivered
      - *must_be_open
      - *must_be_in_order
      - *must_be_their_method
      - deny: wrong_refund_method
        when: method.source != "gift_card" && args.payment_method_id != order.payment_history[0].payment_method_id
        because: A refund goes to the way the order was paid, or to a gift card.
    summary: Take back items of order {{ order.id }}, refund {{ money(refund, "USD") }} to {{ args.payment_method_id }}
    recipient: user.email
    amount: {minor: refund, currency: '"USD"'}
    message: >-
      From order {{ order.id }} you are returning {{ old.map(item, item.name).join(", ") }}, for a refund of
      {{ money(refund, "USD") }} to {{ args.payment_method_id }}. We will e-mail you how to send the items back.
    show: *order_facts
    caps: *caps
    send:
      to: shop
      body: {action: '"return_delivered_order_items"', arguments: args, notify: recipient, note: message}

  modify_user_address:
    description: Change the customer's default address.
    effect: staff_reversible
    arguments:
      type: object
      additionalProperties: false
      required: [user_id, address1, address2, city, state, country, zip]
      properties:
        user_id: {type: string, pattern: "^[a-z_]{1,60}_[0-9]{1,12}$"}
        <<: *address
    records:
      user: {kind: user, id: args.user_id, owned: true}
    target: '"user/" + user.id'
    let: *new_address
    summary: Set the address of {{ user.id }} to {{ address }}
    recipient: user.email
    message: Your default address is now {{ address }}.
    show:
      Address now: user.address.address1 + ", " + user.address.city
    caps: *caps
    send:
      to: shop
      body: {action: '"modify_user_address"', arguments: args, notify: recipient, note: message}
