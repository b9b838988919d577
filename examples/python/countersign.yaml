# yaml-language-server: $schema=../../countersign.schema.json
principals:
  dana: { kind: human, roles: [finance] }
  support-agent: { kind: agent, proposes: [refund] }

policies:
  finance: { rule: first, roles: [finance], editorMayApprove: true }
  unreviewed: { rule: none }

destinations:
  agent: { type: caller }

operations:
  refund:
    destination: agent
    policy:
      - { when: "payload.cents <= 500", use: unreviewed }
      - { use: finance }
    schema: # also checks a reviewer's edit
      type: object
      required: [order, cents]
      additionalProperties: false
      properties:
        order: { type: string }
        cents: { type: integer, minimum: 1 }
