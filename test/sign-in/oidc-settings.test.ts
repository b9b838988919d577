import { expect, test } from "vitest";
import { readOidcSettings } from "../../server/sign-in/oidc-settings.ts";

function readSettings(variables: Record<string, string>, publicUrl = "https://approvals.example") {
  const mergedVariables = { ISSUER: "https://id.example", CLIENT_ID: "countersign", ...variables };
  const environment = Object.fromEntries(
    Object.entries(mergedVariables).map(([name, value]) => [`COUNTERSIGN_OIDC_${name}`, value]),
  );
  return readOidcSettings({ environment, publicUrl });
}

test("empty variables leave OpenID Connect off", () => {
  expect(readSettings({ ISSUER: "", CLIENT_ID: "" })).toBeUndefined();
});

test("a group's name may be anything", () => {
  const roles = { "CN=Copy desk,OU=Staff": ["copy"] };
  expect(readSettings({ ROLES: JSON.stringify(roles) })?.ROLES).toEqual(roles);
});

test.each([
  [{ CLIENT_ID: "" }, "COUNTERSIGN_OIDC_CLIENT_ID is required."],
  [{ ISSUER: "id.example" }, "COUNTERSIGN_OIDC_ISSUER must be a URL."],
  [{ ISSUER: "http://id.example" }, "COUNTERSIGN_OIDC_ISSUER must be https"],
  [{ ISSUER: "https://id.example/.well-known/openid-configuration" }, "the issuer itself"],
  [{ ISSUER: "https://login.microsoftonline.com/common/v2.0" }, "must name one tenant"],
  [{ ISSUER: "https://login.microsoftonline.com/organizations/v2.0" }, "must name one tenant"],
  [{ TRUSTED_EMAIL_DOMAINS: "true" }, "TRUSTED_EMAIL_DOMAINS must be domains"],
  [{ TRUSTED_EMAIL_DOMAINS: "@example.com" }, "TRUSTED_EMAIL_DOMAINS must be domains"],
  [{ ROLES: "editors=copy" }, "COUNTERSIGN_OIDC_ROLES must be JSON"],
  [{ ROLES: '{"editors": ["copy desk"]}' }, "COUNTERSIGN_OIDC_ROLES.editors.0 must be"],
  [{ SCOPES: "email" }, "must include openid"],
  [{ ROLE: "{}" }, "COUNTERSIGN_OIDC_ROLE is not a known field."],
])("%j is rejected at startup", (variables, message) => {
  expect(() => readSettings(variables)).toThrow(message);
});

test("the public URL is required", () => {
  expect(() => readSettings({}, "")).toThrow("COUNTERSIGN_PUBLIC_URL");
});
