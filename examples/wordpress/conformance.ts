import { checkConformance, checks } from "countersign/conformance";
import { startCms } from "./cms.ts";
import openDestination from "./destination.ts";

const cms = await startCms("editor", "an application password");

const failures = await checkConformance({
  server: cms,
  open: ({ host, port }) =>
    openDestination({
      options: { url: `http://${host}:${port}`, user: "editor" },
      secrets: { password: "an application password" },
    }),
  action: (name) => ({
    operation: "publish",
    target: name,
    payload: { title: "Open evening", content: "East Room, 15:00" },
  }),
  refusedAction: (name) => ({ operation: "publish", target: name, payload: { title: 17 } }),
  effects: (name) => cms.posts.filter((post) => post.slug === name).length,
});
cms.close();

for (const { check, reason } of failures) console.error(`${check}: ${reason}`);
console.log(`${checks.length - failures.length} of ${checks.length} checks passed.`);
process.exitCode = failures.length === 0 ? 0 : 1;
