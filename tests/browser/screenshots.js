// `./dev screenshots`: every view in both themes and at two widths, and the picture that the README shows.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { openDashboard, startSamples } from "../support/browser.js";
import { onCleanup, SOURCE } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server } from "../support/server.js";
import { inEachLook, tour } from "../support/tour.js";

const FOLDER = join(SOURCE, "build/screenshots");
const LOOKS = ["dark-narrow", "dark-wide", "light-narrow", "light-wide"];
const cleanups = [];
const owner = { after: (step) => cleanups.push(step) };

try {
  const browser = await launchBrowser();
  onCleanup(owner, () => browser.close());
  const server = await Server.start(owner);
  const page = await openDashboard(server, browser);
  await tour(page, await startSamples(server), (view) =>
    inEachLook(page, LOOKS, (look) => page.screenshot({ path: join(FOLDER, `${view}-${look}.png`) })),
  );
  copyFileSync(join(FOLDER, "timeline-dark-wide.png"), join(SOURCE, "docs/dashboard.png"));
  console.log(`The screenshots are in ${FOLDER}`);
} finally {
  for (const step of cleanups) await step();
}
