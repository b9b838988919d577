import { dirname, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The first line points editors at the installed package's JSON Schema, relative to `file`. */
export function formatStarterConfiguration(file: string): string {
  const schemaUrl = import.meta.resolve("countersign/countersign.schema.json");
  const schemaPath = relative(dirname(file), fileURLToPath(schemaUrl)).replaceAll(sep, "/");
  return `# yaml-language-server: $schema=${encodeURI(schemaPath)}\n${starterConfiguration}`;
}

const starterConfiguration = `# Countersign's configuration. \`countersign check\` validates it, and \`countersign dev\`
# runs it and prints what to try. After an edit, \`countersign apply\` makes it current.

# Who takes part. \`countersign link ID\` signs a person in; \`countersign token issue ID\` gives a token.
principals:
  me: { kind: human, roles: [reviewer] }
  script: { kind: service, proposes: [run] }

# Who must agree.
policies:
  one-reviewer:
    rule: first            # first | everyone | all-respond | quorum | none
    roles: [reviewer]
    decideWithin: 7d       # then the review expires
    approvalLasts: 24h     # an older approval no longer counts

# Who carries an approved action out.
destinations:
  proposer:
    type: caller           # the process that proposed it, as with \`countersign run\`
  # my-api:
  #   type: http           # or Countersign sends it: http | postgres | smtp | module
  #   url: https://api.example.com/orders/{target}/refunds
  #   headers:
  #     Authorization: Bearer \${MY_API_TOKEN}

# What may be proposed.
operations:
  run:                     # countersign run -- ./deploy.sh production
    policy: one-reviewer
    destination: proposer
  # refund:                # countersign propose --operation refund --target 1042 --payload @refund.json
  #   policy: one-reviewer
  #   destination: my-api
`;
