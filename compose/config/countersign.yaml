# yaml-language-server: $schema=../../countersign.schema.json
# Replace this with your own configuration. Secrets that it refers to go in a file .env beside it.
policies:
  release: { rule: first, roles: [release] }

destinations:
  script: { type: caller }

operations:
  deploy: { policy: release, destination: script }
