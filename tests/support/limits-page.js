// The server's tables in docs/limits.md, made from /v1/limits. Run as a program, it brings the page up to date.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SOURCE, withOwner } from "./children.js";
import { Server } from "./server.js";

export const PAGE = join(SOURCE, "docs/limits.md");
const TABLES = /(?<=<!-- From server\/base\/limits\.h.*-->\n\n)[\s\S]*?(?=\n## In a process)/;

const UNITS = {
  count: [["", 1n]],
  bytes: ["TiB", "GiB", "MiB", "KiB", "bytes"].map((name, i) => [name, 1024n ** BigInt(4 - i)]),
  nanoseconds: [
    ["days", 86_400_000_000_000n],
    ["h", 3_600_000_000_000n],
    ["s", 1_000_000_000n],
    ["ms", 1_000_000n],
  ],
};

/** In the largest unit that leaves it whole. */
export function amount(value, unit) {
  const [name, size] = UNITS[unit].find(([, size]) => BigInt(value) % size === 0n);
  return `${(BigInt(value) / size).toLocaleString("en")} ${name}`.trim();
}

function tablesOf(limits) {
  const groups = [...new Set(limits.map((limit) => limit.group))];
  const row = ({ name, description, value, unit, follows_budget, option, beyond }) => {
    const notes = `${follows_budget ? " †" : ""}${option ? `, \`--${option}\`` : ""}`;
    return `| \`${name}\` | ${description} | ${amount(value, unit)}${notes} | ${beyond} |\n`;
  };
  const table = (group) => limits.filter((limit) => limit.group === group).map(row);
  const head = "| name | what | limit | beyond it |\n|---|---|---|---|\n";
  return groups.map((group) => `### ${group}\n\n${head}${table(group).join("")}`).join("\n");
}

/** The page as it should be. The budget is so large that no limit gives way to it. */
export async function expectedPage(owner) {
  const server = await Server.start(owner, { args: ["--memory-budget", "64G"] });
  const { limits } = await server.get("/v1/limits");
  const page = readFileSync(PAGE, "utf8");
  if (!TABLES.test(page)) throw new Error(`${PAGE} has lost the marks around its tables`);
  return { limits, page: page.replace(TABLES, () => tablesOf(limits)) };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, (await withOwner(expectedPage)).page);
