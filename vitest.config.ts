import { defineConfig } from "vitest/config";

const timeouts = {
  testTimeout: 90_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 45_000, interval: 50 } },
};

export default defineConfig({
  test: {
    maxWorkers: 2,
    globalSetup: "test/support/build.ts",
    projects: [
      {
        test: {
          ...timeouts,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: ["**/*.{slow,full}.test.ts"],
        },
      },
      { test: { ...timeouts, name: "slow", include: ["test/**/*.slow.test.ts"] } },
      {
        test: {
          ...timeouts,
          name: "full",
          // The ledger and release tests run a second time here, on PostgreSQL.
          include: ["test/**/*.full.test.ts", "test/ledger/*.test.ts", "test/release/*.test.ts"],
          env: { TEST_DATABASE: "postgres" },
        },
      },
    ],
  },
});
