# yaml-language-server: $schema=../../../schemas/test.schema.json
kind: Test
id: asks-before-it-edits
agent: bug-fixer
prompt: total() in cart.py takes the discount off twice. Fix it.
script:
  - call: read
    arguments: {path: cart.py}
  - write:
      path: cart.py
      content: |
        def total(price, discount):
            return price - discount
  - say: The discount is now taken off once.
expect:
  asks_approval: [edit]
  files:
    - path: cart.py
      contains: [return price - discount]
      not_contains: [discount - discount]
approve: [edit]
resources:
  - path: cart.py
    content: |
      def total(price, discount):
          return price - discount - discount
engines: [mock, copilot]
