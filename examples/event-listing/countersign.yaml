# yaml-language-server: $schema=../../countersign.schema.json
# An assistant drafts event listings. One person checks the facts and another the wording.
policies:
  listing:
    rule: everyone
    roles: [facts, copy]
    editorMayApprove: true
    decideWithin: 30d
    approvalLasts: 24h

destinations:
  site:
    type: http
    url: ${SITE_URL}/listings/{target}
    method: POST
    # The site does not deduplicate, so after a lost response Countersign runs the lookup and never resends.
    lookup:
      url: ${SITE_URL}/operations/{operationId}
      match: { /id: "{operationId}", /status: applied }

operations:
  publish:
    policy: listing
    destination: site
    contexts: ["schedule:*"]
    schema:
      type: object
      required: [title, text]
      properties:
        title: { type: string }
        text: { type: string }
