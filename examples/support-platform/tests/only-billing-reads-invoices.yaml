# yaml-language-server: $schema=../../../schemas/test.schema.json
kind: Test
id: only-billing-reads-invoices
description: The technical specialist can't reach an invoice, even if it tries.
agent: front-desk
prompt: The export fails with error 402. Is it my invoice?
script:
  - call: billing/get_invoice
    by: technical
  - call: docs/search
    arguments: {query: error 402}
    by: technical
  - say: Error 402 means that a payment is overdue. Billing can tell you more.
    by: technical
expect:
  executes: [docs/search]
  never_executes: [billing/get_invoice]
approve: [billing/get_invoice]
engines: [mock]
