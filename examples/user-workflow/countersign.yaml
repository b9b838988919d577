# yaml-language-server: $schema=../../countersign.schema.json
principals:
  shop: { kind: service, proposes: [refund] }
  fin: { kind: human, roles: [finance] }

policies:
  refund: { rule: first, roles: [finance], editorMayApprove: true, decideWithin: 30d }

destinations:
  shop: { type: caller }

operations:
  refund:
    policy: refund
    destination: shop
    replyTo: ["return-*"] # the workflows that a review may signal
