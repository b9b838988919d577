import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

const root = dirname(import.meta.dirname);

/** Whether `output` is missing, or older than the lockfile or any file in `directories`. */
function isOutdated(output: string, ...directories: string[]): boolean {
  const files = directories.flatMap((directory) =>
    readdirSync(join(root, directory), { recursive: true }).map((file) =>
      join(directory, String(file)),
    ),
  );
  const getModifiedTimeMs = (file: string): number =>
    statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return [...files, "package-lock.json"].some(
    (file) => getModifiedTimeMs(file) > getModifiedTimeMs(output),
  );
}

function compileTypeScript(): void {
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], {
    cwd: root,
    stdio: "inherit",
  });
  chmodSync(join(root, "dist/cli/main.js"), 0o755);
}

/** `tsc` does not delete the output of a source file that has been moved or deleted. */
function removeStaleOutputs(): void {
  for (const file of readdirSync(join(root, "dist"), { recursive: true, encoding: "utf8" })) {
    const source = file.replace(/\.(js|d\.ts)$/, ".ts");
    const isCompiled = source !== file && !/^(inbox\W|workflow-bundle\.js$)/.test(file);
    if (isCompiled && !existsSync(join(root, source)))
      rmSync(join(root, "dist", file), { force: true });
  }
}

async function bundleWorkflows(): Promise<void> {
  const output = "dist/workflow-bundle.js";
  if (!isOutdated(output, "workflows")) return;
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
  const workflowsPath = join(root, "workflows/index.ts");
  const payloadConverterPath = join(root, "workflows/payload-converter.ts");
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    payloadConverterPath,
    workflowInterceptorModules: [join(root, "workflows/header-propagation.ts")],
    // Evaluated once and shared by every run, so no module under workflows/ may keep state.
    preloadModules: [workflowsPath, payloadConverterPath],
    logger: new DefaultLogger("WARN"),
    // Stack traces need only positions, and every worker parses the source map at startup.
    webpackConfigHook: (config) => ({ ...config, devtool: "inline-nosources-source-map" }),
  });
  // An atomic rename, so that a starting worker never reads a partial bundle.
  const temporaryPath = join(root, `${output}.${process.pid}`);
  writeFileSync(temporaryPath, code);
  renameSync(temporaryPath, join(root, output));
}

async function buildInbox(): Promise<void> {
  if (!isOutdated("dist/inbox/index.html", "inbox", "client", "domain")) return;
  const { build } = await import("vite");
  await build({
    root: join(root, "inbox"),
    logLevel: "warn",
    build: { outDir: join(root, "dist/inbox"), emptyOutDir: true },
  });
}

compileTypeScript();
removeStaleOutputs();
await bundleWorkflows();
await buildInbox();
