import { createHash, randomUUID } from "node:crypto";
import { generateKeyPair, SignJWT } from "jose";
import { onTestFinished, vi } from "vitest";

// Each mock follows its provider's documentation. None has been compared with the real service.

export interface User {
  sub: string;
  email: string;
  groups: string[];
  /** Whether the provider's own check of `email` has passed. */
  isVerified: boolean;
}

export interface ProviderProfile {
  issuer: string;
  client: { id: string; secret: string };
  scopes: string[];
  prompts: string[];
  /** The methods that it lists, and the subset that this client may use. */
  authMethods: { listed: string[]; accepted?: string[] };
  /** Whether it percent-decodes `client_secret_basic` credentials, as RFC 6749 requires. */
  decodesBasic: boolean;
  buildIdToken(user: User, scopes: string[]): object;
  buildUserInfo(user: User, scopes: string[]): object;
}

const standardScopes = ["openid", "profile", "email"];
const authMethods = { listed: ["client_secret_post", "client_secret_basic"] };
const name = "Dana Wu";

const buildGoogleClaims = ({ email, isVerified }: User) => ({
  name,
  email,
  // Also true for a personal account that was registered with a company's address.
  email_verified: true,
  hd: isVerified ? email.split("@")[1] : undefined,
});
const buildAuthentikClaims = ({ email, groups }: User) => ({
  name,
  email,
  email_verified: false,
  groups,
});
const buildKeycloakClaims = ({ email, groups, isVerified }: User) => ({
  name,
  email,
  email_verified: isVerified,
  groups: groups.map((group) => `/${group}`),
});

export const profiles = {
  Google: {
    issuer: "https://accounts.google.com",
    client: { id: "1234-abcd.apps.googleusercontent.com", secret: "GOCSPX-a_b" },
    scopes: standardScopes,
    prompts: ["none", "consent", "select_account"],
    authMethods,
    decodesBasic: false,
    buildIdToken: buildGoogleClaims,
    buildUserInfo: buildGoogleClaims,
  },
  Okta: {
    issuer: "https://example.okta.com",
    client: { id: "0oa1b2c3", secret: "a-b_c" },
    scopes: [...standardScopes, "groups"],
    prompts: ["none", "consent", "login"],
    authMethods: { ...authMethods, accepted: ["client_secret_basic"] },
    decodesBasic: true,
    // The "thin" ID token of the authorization code flow.
    buildIdToken: ({ email }) => ({ name, email, preferred_username: email }),
    buildUserInfo: ({ email, groups, isVerified }, scopes) => ({
      name,
      email,
      email_verified: isVerified,
      groups: scopes.includes("groups") ? groups : undefined,
    }),
  },
  "Entra ID": {
    issuer: "https://login.microsoftonline.com/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0",
    client: { id: "00001111-aaaa-2222-bbbb-3333cccc4444", secret: "a8Q~b.c_d-e" },
    scopes: [...standardScopes, "offline_access"],
    prompts: ["none", "consent", "login", "select_account"],
    authMethods,
    decodesBasic: true,
    // With the optional claims `email` and `xms_edov`.
    buildIdToken: ({ email, groups, isVerified }) => ({
      name,
      email,
      xms_edov: isVerified,
      tid: "aaaabbbb-0000-cccc-1111-dddd2222eeee",
      ...(groups.length > 200
        ? { _claim_names: { groups: "src1" }, _claim_sources: { src1: { endpoint: "graph" } } }
        : { groups: groups.length > 0 ? groups : undefined }),
    }),
    buildUserInfo: ({ email }) => ({ name, email }),
  },
  Authentik: {
    issuer: "https://authentik.example/application/o/countersign/",
    client: { id: "aB3dE", secret: "fG6hI" },
    scopes: standardScopes,
    prompts: ["none", "consent", "login"],
    authMethods,
    decodesBasic: true,
    buildIdToken: buildAuthentikClaims,
    buildUserInfo: buildAuthentikClaims,
  },
  Keycloak: {
    issuer: "https://keycloak.example/realms/staff",
    client: { id: "countersign", secret: "jK9lM" },
    scopes: [...standardScopes, "roles", "offline_access"],
    prompts: ["none", "consent", "login"],
    authMethods,
    decodesBasic: true,
    buildIdToken: buildKeycloakClaims,
    buildUserInfo: buildKeycloakClaims,
  },
} satisfies Record<string, ProviderProfile>;

const keyPair = generateKeyPair("RS256");

/** Answers `fetch` in this process until the test ends. Only requests to 127.0.0.1 use the network. */
export function mockProvider(profile: ProviderProfile) {
  const { issuer, client } = profile;
  const baseUrl = issuer.replace(/\/$/, "");
  const grants = new Map<string, { user: User; query: URLSearchParams; scopes: string[] }>();
  const tokenRequestMethods: string[] = [];

  function authenticateClient({ headers }: Request, form: URLSearchParams) {
    const basic = headers.get("authorization")?.replace("Basic ", "");
    const method = basic ? "client_secret_basic" : "client_secret_post";
    tokenRequestMethods.push(method);
    const [id, secret] = basic
      ? atob(basic)
          .split(":")
          .map((part) => (profile.decodesBasic ? decodeURIComponent(part) : part))
      : [form.get("client_id"), form.get("client_secret")];
    const { listed, accepted = listed } = profile.authMethods;
    return accepted.includes(method) && id === client.id && secret === client.secret;
  }

  async function issueTokens(request: Request) {
    const form = new URLSearchParams(await request.text());
    if (!authenticateClient(request, form))
      return Response.json({ error: "invalid_client" }, { status: 401 });
    const grant = grants.get(form.get("code")!);
    grants.delete(form.get("code")!);
    const challenge = createHash("sha256").update(form.get("code_verifier")!).digest("base64url");
    if (grant?.query.get("code_challenge") !== challenge)
      return Response.json({ error: "invalid_grant" }, { status: 400 });
    const { user, query, scopes } = grant;
    const claims = { ...profile.buildIdToken(user, scopes), nonce: query.get("nonce") };
    const idToken = await new SignJWT({ ...claims, iss: issuer, aud: client.id, sub: user.sub })
      .setProtectedHeader({ alg: "RS256" })
      .setIssuedAt()
      .setExpirationTime("1h")
      .sign((await keyPair).privateKey);
    const accessToken = randomUUID();
    grants.set(`Bearer ${accessToken}`, grant);
    return Response.json({ token_type: "Bearer", access_token: accessToken, id_token: idToken });
  }

  const handlers: Record<string, (request: Request) => Response | Promise<Response>> = {
    [`${baseUrl}/.well-known/openid-configuration`]: () =>
      Response.json({
        issuer,
        authorization_endpoint: `${baseUrl}/authorize`,
        token_endpoint: `${baseUrl}/token`,
        userinfo_endpoint: `${baseUrl}/userinfo`,
        scopes_supported: profile.scopes,
        token_endpoint_auth_methods_supported: profile.authMethods.listed,
      }),
    [`${baseUrl}/token`]: issueTokens,
    [`${baseUrl}/userinfo`]: ({ headers }) => {
      const { user, scopes } = grants.get(headers.get("authorization")!)!;
      return Response.json({ ...profile.buildUserInfo(user, scopes), sub: user.sub });
    },
  };
  const networkFetch = fetch;
  const spy = vi.spyOn(globalThis, "fetch").mockImplementation(async (url, options) => {
    if (new URL(String(url)).hostname === "127.0.0.1") return networkFetch(url, options);
    const handler = handlers[String(url)];
    return handler ? handler(new Request(url, options)) : new Response(null, { status: 404 });
  });
  onTestFinished(() => spy.mockRestore());

  return {
    tokenRequestMethods,
    environment: {
      COUNTERSIGN_OIDC_ISSUER: issuer,
      COUNTERSIGN_OIDC_CLIENT_ID: client.id,
      COUNTERSIGN_OIDC_CLIENT_SECRET: client.secret,
    },
    /** Signs `user` in at `authorizationUrl`, and returns the URL that the browser is redirected to. */
    authorize(authorizationUrl: string, user: User) {
      const query = new URL(authorizationUrl).searchParams;
      const scopes = query.get("scope")!.split(" ");
      const code = randomUUID();
      grants.set(code, { user, query, scopes });
      const isValid =
        scopes.every((scope) => profile.scopes.includes(scope)) &&
        query.getAll("prompt").every((prompt) => profile.prompts.includes(prompt));
      const result = isValid ? { code } : { error: "invalid_request" };
      return `${query.get("redirect_uri")}?${new URLSearchParams({ ...result, state: query.get("state")! })}`;
    },
  };
}
