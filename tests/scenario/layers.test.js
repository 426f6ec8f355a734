// The table in docs/architecture.md is the rule for what may include what.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, normalize } from "node:path";
import { test } from "node:test";
import { SOURCE } from "../support/children.js";

const read = (path) => readFileSync(join(SOURCE, path), "utf8");
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

const rows = matches(read("docs/architecture.md"), /^\| (`[^|]+\/`) \|/gm);
const layers = rows.flatMap((row) => matches(row, /`([^`]+)`/g));
const layerOf = (path) => layers.findIndex((layer) => path.startsWith(layer));

function filesIn(folder, ending) {
  return readdirSync(join(SOURCE, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesIn(path, ending) : ending.test(path) ? [path] : [];
  });
}

/** Lists each "FILE includes HEADER" in the folders for which `isWrong` holds. A header keeps its quotes or brackets. */
function wrongIncludes(folders, isWrong) {
  const files = folders.flatMap((folder) => filesIn(folder, /\.(c|cc|h|S)$/));
  const includes = files.flatMap((file) => matches(read(file), /^#\s*include (\S+)/gm).map((header) => [file, header]));
  assert.ok(includes.length > 0);
  return includes.filter((pair) => isWrong(...pair)).map(([file, header]) => `${file} includes ${header}`);
}

const INNER_HEADER = /^["<](\.\.|(agent|proto|server|tests|include|contrib)\/)/;

test("a folder includes only itself and the folders above it in the table", () => {
  const isWrong = (file, header) => {
    const from = layerOf(file);
    const to = layerOf(header.slice(1));
    return from < 0 || (INNER_HEADER.test(header) && (to < 0 || to > from));
  };
  assert.deepEqual(wrongIncludes(["include", "proto", "agent", "server"], isWrong), []);
});

test("the server includes nothing of the agent's", () => {
  assert.deepEqual(
    wrongIncludes(["server"], (_, header) => header.includes("agent/")),
    [],
  );
});

test("only server/http knows the libraries for HTTP and WebSocket", () => {
  const isWrong = (file, header) => /microhttpd|libwebsockets/.test(header) && !file.startsWith("server/http/");
  assert.deepEqual(wrongIncludes(["server"], isWrong), []);
});

test("adapters and examples use the public headers alone", () => {
  assert.deepEqual(
    wrongIncludes(["contrib"], (_, header) => INNER_HEADER.test(header)),
    [],
  );
});

test("the dashboard imports nothing from the rest of the tree", () => {
  const imports = filesIn("web", /\.tsx?$/).flatMap((file) =>
    matches(read(file), /from "(\.[^"]+)"/g).map((path) => normalize(join(file, "..", path))),
  );
  assert.ok(imports.length > 0);
  assert.deepEqual(
    imports.filter((path) => !path.startsWith("web/")),
    [],
  );
});
