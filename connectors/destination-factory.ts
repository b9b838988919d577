import type { SendingDefinition } from "../domain/config/destinations.ts";
import type { Environment } from "../domain/config/environment.ts";
import type { Destination } from "./destination.ts";
import { openHttpDestination } from "./http/destination.ts";
import { Secrets } from "./secrets.ts";

/**
 * Resolves the credentials of `definition` and creates its destination. Sends nothing.
 *
 * @example
 * const destination = await openDestination(DestinationDefinition.parse(definition), process.env);
 */
export async function openDestination(
  definition: SendingDefinition,
  environment: Environment,
): Promise<Destination> {
  const secrets = new Secrets(environment);
  try {
    switch (definition.type) {
      case "http":
        return openHttpDestination(definition, secrets);
      case "postgres":
        return (await import("./postgres/destination.ts")).openPostgresDestination(
          definition,
          secrets,
        );
      case "smtp":
        return (await import("./smtp/destination.ts")).openSmtpDestination(definition, secrets);
      case "module":
        return await (await import("./module/destination.ts")).openModuleDestination(
          definition,
          secrets,
        );
    }
  } catch (error) {
    throw new Error(secrets.formatError(error));
  }
}
