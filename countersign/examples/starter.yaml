# A Countersign workspace: who may do what, and what each tool sends.
#   countersign check FILE    finds mistakes and runs the examples
#   countersign apply FILE    loads it
tenant: acme
name: Acme
timezone: UTC # Daily caps start afresh at midnight here.

# The permission matrix. Nothing is granted by default.
roles:
  assistant:
    tools: {send_reminder: [propose]}
  staff:
    tools: {"*": [view, approve, resolve]}
  admin:
    manage: [access, contracts, records, delegations, audit]

principals:
  bot: {kind: agent, roles: [assistant]}
  me: {kind: person, email: me@example.com, roles: [staff, admin]}

# Where sends go. `countersign simulator` listens at this address.
# Write a secret as ${NAME}: `apply` reads it from the environment and stores it encrypted.
destinations:
  mailer:
    type: http
    url: http://127.0.0.1:8100/reminders
    receipt: response.id

# The model gives ids. Addresses and amounts come from these records.
records:
  invoice:
    INV-1: {data: {email: accounts@example.com, due_cents: 12000}}

tools:
  send_reminder:
    description: Remind a customer of an unpaid invoice.
    effect: irreversible # So a person approves each one, and it needs a cap.
    arguments:
      type: object
      additionalProperties: false
      required: [invoice_id]
      properties:
        invoice_id: {type: string, pattern: "^INV-[0-9]+$"}
    records:
      invoice: {kind: invoice, id: args.invoice_id}
    # Rules, the recipient and the body are CEL expressions. Text takes them inside {{ }}.
    rules:
      - {deny: already_paid, when: invoice.due_cents == 0, because: This invoice is paid.}
    summary: Remind {{ invoice.email }} of {{ invoice.id }}
    recipient: invoice.email
    message: Invoice {{ invoice.id }} has {{ money(invoice.due_cents, "USD") }} still to pay.
    caps:
      - {name: reminders_per_day, limit: 100, period: day}
    send:
      to: mailer
      body: {to: recipient, text: message}
    examples:
      - name: a paid invoice gets no reminder
        records: {invoice: {id: INV-2, due_cents: 0}}
        arguments: {invoice_id: INV-2}
        expect: {deny: already_paid}
