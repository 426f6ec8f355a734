// The machine's Chromium, driven by Playwright.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  return process.env.CHROMIUM ?? candidates.find(existsSync) ?? assert.fail("install Chromium, or set CHROMIUM");
}

export const launchBrowser = () => chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
