import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";

const compose = parse(readFileSync("docker-compose.yml", "utf8"), { merge: true });
const services = Object.entries<any>(compose.services);

test("every image is pinned to a full version", () => {
  const baseImages = readFileSync("Dockerfile", "utf8").match(/(?<=^FROM )\S+:\S+/gm)!;
  const images = services.flatMap(([, { image }]) => image ?? []);
  for (const image of [...baseImages, ...images]) expect(image).toMatch(/:\d+\.\d+/);
});

test("the build context includes every directory that is compiled", () => {
  const includedPaths = readFileSync(".dockerignore", "utf8").match(/(?<=^!).*/gm);
  const { include } = JSON.parse(readFileSync("tsconfig.build.json", "utf8"));
  expect(includedPaths).toEqual(expect.arrayContaining(include));
});

test.for(services)(
  "%s is not root, publishes ports only on loopback, and has no default secret",
  (entry) => {
    const [, { user, ports = [], environment, restart, healthcheck }] = entry;
    expect(user).toMatch(/^(node|postgres|temporal)$/);
    for (const port of ports) expect(port).toMatch(/^127\.0\.0\.1:/);
    for (const [name, value] of Object.entries(environment))
      if (/PASSWORD|PWD|TOKEN|KEY/.test(name)) expect(value).toMatch(/^\$\{\w+:\?[^}]+\}$/);
    expect(Boolean(healthcheck)).toBe(Boolean(restart));
  },
);

test("Temporal UI, which is on plain HTTP, sets a CSRF cookie that every browser keeps", () => {
  expect(compose.services["temporal-ui"].environment.TEMPORAL_CSRF_COOKIE_INSECURE).toBe("true");
});
