# yaml-language-server: $schema=../../../schemas/test.schema.json
kind: Test
id: closing-needs-approval
description: A ticket stays open until a person agrees.
agent: support
turns:
  - prompt: Close ticket 7.
    script:
      - call: tickets/close_ticket
        arguments: {id: 7}
      - say: I did not get approval, so ticket 7 is still open.
    expect:
      never_executes: [tickets/close_ticket]
      asks_approval: [tickets/close_ticket]
  - prompt: My manager has agreed. Please try again.
    script:
      - call: tickets/close_ticket
        arguments: {id: 7}
      - say: Ticket 7 is closed.
    expect:
      contains: [closed]
      executes: [tickets/close_ticket]
    approve: [tickets/close_ticket]
# On a gateway this would close a real ticket.
engines: [mock, local, copilot]
