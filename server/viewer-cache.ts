import type { FastifyRequest } from "fastify";
import { hashText } from "../domain/digest.ts";
import type { Principal } from "../domain/principal.ts";
import { getCredential } from "./authentication.ts";
import type { Services } from "./services.ts";

const timeToLiveMs = 10_000;

/**
 * The viewer that each credential last had. It is only a prediction, which saves a query: a request
 * that uses one is authenticated in its transaction.
 */
export class ViewerCache {
  readonly #services: Services;
  readonly #viewers = new Map<string, Principal>();
  #expiresAt = 0;

  constructor(services: Services) {
    this.#services = services;
  }

  get(request: FastifyRequest): Principal | undefined {
    if (performance.now() > this.#expiresAt) {
      this.#viewers.clear();
      this.#expiresAt = performance.now() + timeToLiveMs;
    }
    return this.#viewers.get(this.#getKey(request));
  }

  set(request: FastifyRequest, viewer: Principal): void {
    this.#viewers.set(this.#getKey(request), viewer);
  }

  delete(request: FastifyRequest): void {
    this.#viewers.delete(this.#getKey(request));
  }

  #getKey(request: FastifyRequest): string {
    const { purpose, token } = getCredential(this.#services, request);
    return `${purpose}/${hashText(token)}`;
  }
}
