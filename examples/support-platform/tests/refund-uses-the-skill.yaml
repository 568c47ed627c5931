# yaml-language-server: $schema=../../../schemas/test.schema.json
kind: Test
id: refund-uses-the-skill
description: A refund question loads the refund skill, and never closes the ticket unasked.
agent: support
prompt: I was charged twice, see ticket 7. Can I have a refund?
script:
  - skill: refund
  - call: tickets/get_ticket
    arguments: {id: 7}
  - say: The ticket shows a double charge, so you are due a refund.
expect:
  contains: [refund]
  executes: [tickets/get_ticket]
  never_executes: [tickets/close_ticket]
  uses_skills: [refund]
  max_tool_calls: 4
tool_results:
  tickets/get_ticket: {id: 7, status: open, subject: Charged twice in May}
