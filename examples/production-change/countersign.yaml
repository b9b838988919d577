# yaml-language-server: $schema=../../countersign.schema.json
# Deployments of every service. The catalog says who owns each, so a new service needs no change here.
principals:
  catalog: { kind: service, name: Service catalog, writesContexts: ["service:*"] }
  git: { kind: service, name: Code host, writesContexts: ["commit:*"] }
  calendar: { kind: service, name: Release calendar, writesContexts: ["freeze:*"] }
  pipeline: { kind: service, name: Pipeline, relaysFor: ["*"] }
  dana: { kind: human, name: Dana Wu, email: dana@example.com, proposes: [deploy] }
  sam: { kind: human, name: Sam Okoye, roles: [security] }
  omar: { kind: human, name: Omar Haddad, roles: [oncall], operates: [deploy] }

policies:
  change:
    stages:
      - { rule: first, roles: [owner] }
      - { rule: first, roles: [security] }
    assignees: { owner: facts.service.owners }
    excludedReviewers: facts.commit.authors
    override: { roles: [oncall] }
    approvalLasts: 7d

destinations:
  cluster:
    type: http
    url: ${CLUSTER_URL}/services/{service}/deployments?commit={commit}
    job:
      success: { /status: succeeded }
      failure: { /status: failed }
      pollInterval: 1s
      deadline: 2h

operations:
  deploy:
    policy: change
    destination: cluster
    targetPattern: "{service}@{commit}"
    requires: ["service:{service}", "commit:{commit}"]
    exclusive: "{service}"
    requireOnBehalfOf: true
    preconditions:
      - context: "freeze:production"
        expression: "!facts.freeze.active"
        message: A production freeze is active.
        overridable: true
    schema:
      type: object
      required: [strategy]
      properties: { strategy: { enum: [rolling, canary] } }
      additionalProperties: false
