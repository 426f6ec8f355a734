// Keeps the latest rows of each group as JSON, and the chart that is drawn from them.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { cpus, release } from "node:os";
import { join } from "node:path";
import { SOURCE } from "../support/children.js";
import { drawChart } from "./chart.js";

export const MACHINE = `${cpus().length} x ${cpus()[0].model}, Linux ${release().match(/^[\d.]+/)[0]}`;

const rounded = (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value);

export function saveResults(group, rows, publish) {
  const folder = join(SOURCE, publish ? "docs" : "build/bench");
  const path = join(folder, "benchmarks.json");
  const groups = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
  groups[group] = { machine: MACHINE, rows };
  // A line for each row.
  const text = JSON.stringify(groups, rounded)
    .replace(/\{"measure"/g, "\n  $&")
    .replace(/\]\},"([\w-]+":\{"machine")/g, ']},\n"$1');
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, `${text}\n`);
  if (group === "write") writeFileSync(join(folder, "benchmarks.svg"), drawChart(groups.write));
}
