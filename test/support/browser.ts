import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { findProgram } from "./programs.ts";

/** Launches the Chromium at `CHROMIUM`, or else the first on PATH. */
export function launchBrowser(): Promise<Browser> {
  const executablePath =
    process.env.CHROMIUM ??
    ["chromium", "chromium-browser", "google-chrome"]
      .map((name) => findProgram(name))
      .find(Boolean);
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens the one-time `link` in a new browser context, and returns the page once it is signed in. */
export async function signIn(
  browser: Browser,
  link: string,
  options: BrowserContextOptions = {},
): Promise<Page> {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  await page.goto(link);
  await page.getByRole("button", { name: "Sign in", exact: true }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  return page;
}
