import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mockProvider, type ProviderProfile, profiles, type User } from "./mock-providers.ts";
import { getCookie, inboxHeaders, startServer } from "./support.ts";

const email = "dana@example.com";
const dana: User = { sub: "1", email: "Dana@example.com", groups: ["editors"], isVerified: true };
const entraGroup = "bbbbcccc-1111-dddd-2222-eeee3333ffff";

async function startFixture(profile: ProviderProfile, settings: Record<string, string> = {}) {
  const provider = mockProvider(profile);
  const server = await startServer({
    ...provider.environment,
    ...Object.fromEntries(
      Object.entries({ ROLES: '{"editors": ["copy"]}', ...settings }).map(([name, value]) => [
        `COUNTERSIGN_OIDC_${name}`,
        value,
      ]),
    ),
  });
  onTestFinished(server.stop);
  const warn = vi.spyOn(server.services.log, "warn");
  return {
    provider,
    server,
    createDana: () => server.admin.putPrincipal("dana", { kind: "human", email, roles: ["legal"] }),
    listPrincipalIds: async () =>
      (await server.admin.listPrincipals()).principals.map(({ id }) => id),
    getLoggedFailure: () => warn.mock.lastCall?.[0],
    /** Returns the session's principal, or the error code. */
    async signIn(overrides: Partial<User> = {}, query = "") {
      const start = await fetch(`${server.url}/auth/oidc${query}`, { redirect: "manual" });
      const callback = await fetch(
        provider.authorize(start.headers.get("location")!, { ...dana, ...overrides }),
        { redirect: "manual", headers: { cookie: getCookie(start, "oidc") } },
      );
      const cookie = getCookie(callback);
      if (!cookie) return new URL(callback.headers.get("location")!).searchParams.get("error");
      const me = await fetch(`${server.url}/v1/me`, { headers: { cookie, ...inboxHeaders } });
      return (await me.json()).principal;
    },
  };
}

// The settings are those of docs/sign-in.md.
describe.each([
  ["Google", { GROUPS_CLAIM: "hd", ROLES: '{"example.com": ["copy"]}' }, []],
  ["Okta", {}, ["editors"]],
  ["Entra ID", { ROLES: `{"${entraGroup}": ["copy"]}` }, [entraGroup]],
  ["Authentik", { TRUSTED_EMAIL_DOMAINS: "example.com" }, ["editors"]],
  ["Keycloak", { ROLES: '{"/editors": ["copy"]}' }, ["editors"]],
] as const)("%s", (name, settings, groups) => {
  const user = { groups: [...groups] };

  test("an existing person signs in as their principal, also when switching accounts", async () => {
    const { createDana, signIn, listPrincipalIds } = await startFixture(profiles[name], settings);
    await createDana();
    for (const query of ["", "?switch"])
      expect(await signIn(user, query)).toMatchObject({ id: "dana", roles: ["legal", "copy"] });
    expect(await listPrincipalIds()).toEqual(["admin", "dana"]);
  });

  test("a new person gets one principal, with their name and address", async () => {
    const { signIn, listPrincipalIds } = await startFixture(profiles[name], settings);
    await signIn(user);
    expect(await signIn(user)).toMatchObject({ email, name: "Dana Wu", roles: ["copy"] });
    expect(await listPrincipalIds()).toEqual(["admin", email]);
  });

  test("by default, an unverified address takes over no principal", async () => {
    const fixture = await startFixture(profiles[name]);
    const before = await fixture.createDana();
    expect(await fixture.signIn({ isVerified: false })).toBe("conflict");
    expect(fixture.getLoggedFailure()).toMatchObject({ subject: "1", isEmailVerified: false });
    expect(await fixture.server.admin.getPrincipal("dana")).toEqual(before);
    expect(await fixture.listPrincipalIds()).toEqual(["admin", "dana"]);
  });
});

test.each([
  ["Google", "client_secret_basic", profiles.Google],
  [
    "a secret with reserved characters",
    "client_secret_basic",
    { ...profiles.Okta, client: { id: "a:b", secret: "c+d/e%f é=" } },
  ],
  [
    "a provider without Basic",
    "client_secret_post",
    { ...profiles.Okta, authMethods: { listed: ["client_secret_post"] } },
  ],
])("%s takes one token request, with %s", async (_, expectedMethod, profile) => {
  const { createDana, signIn, provider } = await startFixture(profile);
  await createDana();
  expect(await signIn()).toMatchObject({ id: "dana" });
  expect(provider.tokenRequestMethods).toEqual([expectedMethod]);
});

test("Google: without hd only a Gmail address is verified, even in a trusted domain", async () => {
  const fixture = await startFixture(profiles.Google, { TRUSTED_EMAIL_DOMAINS: "example.com" });
  await fixture.createDana();
  expect(await fixture.signIn({ isVerified: false })).toBe("conflict");
  await fixture.server.admin.putPrincipal("gil", { kind: "human", email: "gil@gmail.com" });
  expect(await fixture.signIn({ email: "gil@gmail.com", isVerified: false })).toMatchObject({
    id: "gil",
  });
});

test("a wrong client secret fails, and the log names the cause", async () => {
  const { signIn, getLoggedFailure } = await startFixture(profiles.Okta, { CLIENT_SECRET: "x" });
  expect(await signIn()).toBe("failed");
  expect(getLoggedFailure().cause).toContain("invalid_client");
});

test("UserInfo does not verify the ID token's address if it has another", async () => {
  const { createDana, signIn } = await startFixture({
    ...profiles.Okta,
    buildUserInfo: () => ({ email: "eve@example.com", email_verified: true }),
  });
  await createDana();
  expect(await signIn()).toBe("conflict");
});

test.each([
  ["1", { id: "dana" }],
  ["0", "conflict"],
  [undefined, "conflict"],
])("Entra ID: xms_edov of %j gives %j", async (xms_edov, expected) => {
  const { createDana, signIn } = await startFixture({
    ...profiles["Entra ID"],
    buildIdToken: ({ email }) => ({ email, xms_edov }),
  });
  await createDana();
  expect({ result: await signIn() }).toMatchObject({ result: expected });
});

test("Entra ID: a group overage fails the sign-in, and removes no role", async () => {
  const { signIn, server, getLoggedFailure } = await startFixture(profiles["Entra ID"]);
  const before = await signIn();
  expect(await signIn({ groups: Array.from({ length: 201 }, (_, i) => `${i}`) })).toBe("failed");
  expect(getLoggedFailure().cause).toContain("groups assigned to the application");
  expect(await server.admin.getPrincipal(email)).toEqual(before);
});

test("a trusted domain verifies no other domain, and no administrator's address", async () => {
  const { server, signIn } = await startFixture(profiles.Authentik, {
    TRUSTED_EMAIL_DOMAINS: "Example.com, example.org",
  });
  for (const [id, address, administrator] of [
    ["sub", "sub@mail.example.com", false],
    ["other", "other@notexample.com", false],
    ["boss", "boss@example.org", true],
  ] as const) {
    await server.admin.putPrincipal(id, { kind: "human", email: address, administrator });
    expect(await signIn({ email: address })).toBe("conflict");
  }
});

test("a principal that was created with no address gains it once it is verified", async () => {
  const { signIn } = await startFixture(profiles.Okta);
  const { id, email: initialEmail } = await signIn({ isVerified: false });
  expect(initialEmail).toBeUndefined();
  expect(await signIn()).toMatchObject({ id, email });
});

test("Keycloak: the log shows the groups that matched no role", async () => {
  const { signIn, getLoggedFailure } = await startFixture(profiles.Keycloak);
  expect(await signIn()).toBe("no-access");
  expect(getLoggedFailure()).toMatchObject({ code: "no-access", email, groups: ["/editors"] });
});
