import { expect, onTestFinished, test, vi } from "vitest";
import { issueToken } from "../../ledger/index.ts";
import { getCookieSettings } from "../../server/sign-in/sessions.ts";
import { setUpLedger } from "../support/ledger.ts";

const { clients, getServices, resources } = setUpLedger();

test.each(["api", "session"] as const)(
  "a token for %s gets 429 after 2,500 requests in 5 seconds, and no other token does",
  async (purpose) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const { token } = await issueToken(resources.ledger, "admin", "bot", { purpose });
    const cookie = `${getCookieSettings(getServices(), "session").name}=${token}`;
    const headers =
      purpose === "api"
        ? { authorization: `Bearer ${token}` }
        : { cookie, "x-countersign-inbox": "1" };
    const url = `/v1/contexts/${purpose}`;
    const writeFacts = () =>
      resources.server.inject({ method: "PUT", url, headers, body: { facts: 1 } });

    for (let count = 0; count < 2500; count += 1)
      expect((await resources.server.inject({ url: "/v1/me", headers })).statusCode).toBe(200);
    vi.advanceTimersByTime(2000);
    const response = await writeFacts();
    expect([response.statusCode, response.headers["retry-after"]]).toEqual([429, "3"]);
    expect(response.json().code).toBe("rate-limited");
    await expect(clients.bot.getContext(purpose)).rejects.toMatchObject({ code: "not-found" });
    const callResponse = await resources.server.inject({
      method: "POST",
      url: "/v1/calls",
      headers,
    });
    expect(callResponse.json().code).toBe("invalid");

    vi.advanceTimersByTime(3000);
    expect((await writeFacts()).statusCode).toBe(200);
  },
);
