// Runs these test files again in the `full` project, which uses PostgreSQL.
import { describe } from "vitest";

describe("erasure", () => import("../records/erasure.test.ts"));
describe("restore", () => import("./restore.test.ts"));
describe("monitoring", () => import("./monitoring.test.ts"));
