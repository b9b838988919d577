import type { Configuration } from "../domain/config/configuration.ts";
import { Grants, matchesName } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { formatIsoTime } from "../domain/values.ts";
import { getPrincipal, type Ledger, putDelegation, putPrincipal } from "../ledger/index.ts";

/** The people of a dry run: the configured principals as they are, and stand-ins for other names. */
export class SamplePeople {
  readonly #ledger: Ledger;
  readonly #configuration: Configuration;
  readonly #createdIds = new Set<string>();

  constructor(ledger: Ledger, configuration: Configuration) {
    this.#ledger = ledger;
    this.#configuration = configuration;
  }

  findConfiguredId(name: string): string | undefined {
    const entries = Object.entries(this.#configuration.principals ?? {});
    return entries.find(([id, grants]) => matchesName({ ...grants, id }, name))?.[0];
  }

  /** Returns the ID of the principal `name`. If there is none yet, creates one with `roles`. */
  async ensurePerson(name: string, roles: string[]): Promise<string> {
    const configuredId = this.findConfiguredId(name);
    if (configuredId) return configuredId;
    const grants = Grants.parse({ kind: "human", roles, proposes: ["*"], writesContexts: ["*"] });
    if (!this.#createdIds.has(name)) await putPrincipal(this.#ledger, undefined, name, grants);
    this.#createdIds.add(name);
    return name;
  }

  /** `text` is DELEGATOR,DELEGATE. A stand-in delegate holds only the policies' `delegateRoles`. */
  async addDelegation(text: string, roles: string[]): Promise<void> {
    const [delegatorName, delegateName, ...rest] = text.split(",").map((part) => part.trim());
    if (!delegatorName || !delegateName || rest.length > 0)
      throw new Problem("invalid", `--delegation ${text} must have the format DELEGATOR,DELEGATE.`);
    const policies = Object.values(this.#configuration.policies);
    const delegateRoles = [...new Set(policies.flatMap((policy) => policy.delegateRoles ?? []))];
    const delegator = await this.ensurePerson(delegatorName, roles);
    const delegate = await this.ensurePerson(delegateName, delegateRoles);
    const actor = await getPrincipal(this.#ledger, delegator);
    const until = formatIsoTime(this.#ledger.now() + 3_600_000);
    await putDelegation(this.#ledger, actor, crypto.randomUUID(), { delegator, delegate, until });
  }
}
