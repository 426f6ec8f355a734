// The manual's links.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOURCE } from "../support/children.js";

const pagesIn = (folder) =>
  readdirSync(join(SOURCE, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const PAGES = [".", "docs", ...readdirSync(join(SOURCE, "contrib")).map((name) => `contrib/${name}`)].flatMap(pagesIn);

const proseOf = (page) => readFileSync(join(SOURCE, page), "utf8").replace(/^```.*?^```$/gms, "");
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
const anchorsOf = (page) => [...proseOf(page).matchAll(/^#+ (.*)/gm)].map((match) => anchorOf(match[1]));
const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(page, "..", path) : page,
    anchor,
  }));

test("every link leads to a file and a heading that exist", () => {
  const links = PAGES.flatMap(linksOf);
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(SOURCE, target)) || (anchor !== "" && !anchorsOf(target).includes(anchor));
  assert.ok(links.length > PAGES.length);
  assert.deepEqual(links.filter(isBroken), []);
});

test("the README links every page of the manual", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  assert.deepEqual(
    pagesIn("docs").filter((page) => !linked.includes(page)),
    [],
  );
});
