import type { z } from "zod";
import type { ChannelList } from "../domain/api/channel-status.ts";
import type { ApplyResult, IssuedToken, Token } from "../domain/api/queries.ts";
import type { Configuration } from "../domain/config/configuration.ts";
import type { Grants, Principal } from "../domain/principal.ts";
import { encodePath, type Transport } from "./transport.ts";

/**
 * The API operations that require an administrator.
 *
 * @example
 * await countersign.admin.putPrincipal("ci", { kind: "service", proposes: ["deploy"] });
 * const { token } = await countersign.admin.issueToken("ci", { lasts: "90d" });
 */
export class Administration {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Replaces all of the principal's grants. Its tokens and keys are unchanged. With `version`, it
   * changes only a principal at that version; 0 means one that does not exist.
   */
  putPrincipal(
    id: string,
    grants: z.input<typeof Grants>,
    query: { version?: number } = {},
  ): Promise<Principal> {
    return this.#transport.request("PUT", encodePath`/v1/principals/${id}`, {
      body: grants,
      query,
    });
  }

  getPrincipal(id: string): Promise<Principal> {
    return this.#transport.request("GET", encodePath`/v1/principals/${id}`);
  }

  listPrincipals(after?: string): Promise<{ principals: Principal[]; next: string | null }> {
    return this.#transport.request("GET", "/v1/principals", { query: { after } });
  }

  revokePrincipal(id: string): Promise<Principal> {
    return this.#transport.request("DELETE", encodePath`/v1/principals/${id}`);
  }

  /** Not retried, because a retry would issue a second token. */
  issueToken(principal: string, body: { lasts?: string } = {}): Promise<IssuedToken> {
    return this.#transport.request("POST", encodePath`/v1/principals/${principal}/tokens`, {
      body,
      retries: 0,
    });
  }

  listTokens(principal: string): Promise<{ tokens: Token[] }> {
    return this.#transport.request("GET", encodePath`/v1/principals/${principal}/tokens`);
  }

  async revokeToken(principal: string, tokenId: string): Promise<void> {
    await this.#transport.request(
      "DELETE",
      encodePath`/v1/principals/${principal}/tokens/${tokenId}`,
    );
  }

  /** `key` is an Ed25519 or P-256 public key, as a JWK. */
  putKey(principal: string, keyId: string, key: object): Promise<Principal> {
    return this.#transport.request("PUT", encodePath`/v1/principals/${principal}/keys/${keyId}`, {
      body: key,
    });
  }

  revokeKey(principal: string, keyId: string): Promise<Principal> {
    return this.#transport.request("DELETE", encodePath`/v1/principals/${principal}/keys/${keyId}`);
  }

  /** Issues a single-use link that signs a person in to the inbox. */
  signInLink(
    principal: string,
    body: { lasts?: string } = {},
  ): Promise<{ url: string; expiresAt: string }> {
    return this.#transport.request("POST", encodePath`/v1/principals/${principal}/links`, {
      body,
      retries: 0,
    });
  }

  /** Links the OpenID provider's account `subject` to the principal, for sign-in. */
  connectAccount(principal: string, subject: string): Promise<{ issuer: string; subject: string }> {
    return this.#transport.request("PUT", encodePath`/v1/principals/${principal}/identity`, {
      body: { subject },
    });
  }

  /** Removes that link, so that the principal's access no longer expires. */
  async disconnectAccount(principal: string): Promise<void> {
    await this.#transport.request("DELETE", encodePath`/v1/principals/${principal}/identity`);
  }

  listChannels(): Promise<ChannelList> {
    return this.#transport.request("GET", "/v1/notifications");
  }

  /** Sends the channel's failing and abandoned notifications now. */
  resendNotifications(channel: string): Promise<ChannelList> {
    return this.#transport.request("POST", encodePath`/v1/notifications/${channel}/retry`, {
      body: {},
    });
  }

  discardAbandonedNotifications(channel: string): Promise<ChannelList> {
    return this.#transport.request("DELETE", encodePath`/v1/notifications/${channel}/abandoned`);
  }

  getConfiguration(): Promise<Configuration> {
    return this.#transport.request("GET", "/v1/configuration");
  }

  applyConfiguration(
    configuration: z.input<typeof Configuration>,
    query: { dryRun?: boolean; dropEvents?: boolean } = {},
  ): Promise<ApplyResult> {
    return this.#transport.request("PUT", "/v1/configuration", { body: configuration, query });
  }

  eraseContextHistory(key: string): Promise<{ erased: number }> {
    return this.#transport.request("POST", encodePath`/v1/contexts/${key}/erasure`, { body: {} });
  }
}
