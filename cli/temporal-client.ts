import { Client, Connection } from "@temporalio/client";
import { type ClientConnectConfig, loadClientConnectConfig } from "@temporalio/envconfig";
import type { Environment } from "../domain/config/environment.ts";
import { Problem } from "../domain/problem.ts";
import { omitEmptyVariables } from "./settings.ts";
import type { TemporalModule } from "./temporal-module.ts";

export function readTemporalSettings(environment: Environment): ClientConnectConfig {
  try {
    return loadClientConnectConfig({ overrideEnvVars: omitEmptyVariables(environment) });
  } catch (error) {
    throw new Problem(
      "invalid",
      `The TEMPORAL_* settings are invalid: ${(error as Error).message}.`,
    );
  }
}

/** Connects lazily, so that the server starts and acknowledges requests during a Temporal outage. */
export function createTemporalClient(
  { connectionOptions, namespace }: ClientConnectConfig,
  { payloadCodecs = [] }: TemporalModule,
): Client {
  const connection = Connection.lazy({
    ...connectionOptions,
    // gRPC's default reconnect backoff is up to two minutes.
    channelArgs: { "grpc.max_reconnect_backoff_ms": 2000 },
  });
  return new Client({ connection, namespace, dataConverter: { payloadCodecs } });
}
