// The C ABI, and all that an agent and a server share, as lists of facts that the compiler gives: each function's type,
// each member's type and place, each size and constant. A released fact must stay true.
// Run it to add today's facts to the baselines, as a release does. It refuses if one has been broken.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BUILD, SOURCE } from "../support/children.js";

const PROTOCOL_HEADERS = [
  ...["code_change.h", "compilation.h", "control.h", "mappings.h", "pgo/memory.h", "processor.h", "record_parts.h"],
  ...["sampling/wire.h", "shared_annex.h", "shared_memory.h", "spool.h", "unwind/stack.h"],
];

/** In the headers, but one side's own business. */
const NOT_SHARED = /^(part|pool|record_parts|shared_memory)$|_(reader|writer)$|_DEFAULT_|PRIVATE|^PRO(CESSOR|TOCOL)_/;

const run = (command, args, input) => execFileSync(command, args, { input, encoding: "utf8", maxBuffer: 2 ** 28 });
const typeOf = (node) => node.type.qualType.replace(" [", "[");
const fact = (text, ...numbers) => `printf(${[JSON.stringify(`${text}\n`), ...numbers].join(", ")});`;
const constant = (name) => fact(`${name}: %lld`, `(long long)${name}`);

function factsOfStruct({ name, inner }) {
  const members = inner.filter(({ kind }) => kind === "FieldDecl");
  const mayGrow = members.some((member) => member.name === "size" && typeOf(member) === "size_t");
  return [
    fact(`struct ${name}: %zu bytes${mayGrow ? " or more" : ""}`, `sizeof(struct ${name})`),
    ...members.map((member) =>
      fact(`struct ${name}.${member.name}: ${typeOf(member)} at %zu`, `offsetof(struct ${name}, ${member.name})`),
    ),
  ];
}

/** Statements that print what the headers' own `text` says of one declaration. */
function factsOfDeclaration(node, text) {
  const declares = (name, after) => !NOT_SHARED.test(name) && new RegExp(`\\b${name}${after}`).test(text);
  if (node.kind === "RecordDecl" && node.inner && declares(node.name, " \\{")) return factsOfStruct(node);
  if (node.kind === "EnumDecl")
    return (node.inner ?? []).flatMap(({ name }) => (name && declares(name, "( =|,)") ? constant(name) : []));
  const isLinked = /^(Function|Var|Typedef)Decl$/.test(node.kind) && node.storageClass !== "static";
  return isLinked && node.name.startsWith("ringside_") && declares(node.name, "[(;]")
    ? fact(`${node.name}: ${typeOf(node)}`)
    : [];
}

function factsOfMacros(text) {
  const macros = [...text.matchAll(/^#define (\w+)(\(.*?\))? +(\S)/gm)].filter(([, name]) => !NOT_SHARED.test(name));
  return macros.flatMap(([, name, parameters, first]) => {
    if (parameters) return fact(`${name}: a macro of ${parameters.split(",").length}`);
    return first === "_" ? [] : first === '"' ? fact(`${name}: %s`, name) : constant(name);
  });
}

function factsOfHeaders(root, headers) {
  const flags = ["-D_GNU_SOURCE", `-I${root}`, `-I${root}/include`, "-xc", "-"];
  const includes = [...headers, "stdio.h"].map((header) => `#include <${header}>\n`).join("");
  const text = headers.map((header) => readFileSync(join(root, header), "utf8")).join("\n");
  const { inner } = JSON.parse(run("clang", ["-fsyntax-only", "-Xclang", "-ast-dump=json", ...flags], includes));
  const statements = [...inner.flatMap((node) => factsOfDeclaration(node, text)), ...factsOfMacros(text)];
  const folder = mkdtempSync(join(tmpdir(), "ringside-baseline-"));
  try {
    run("clang", ["-o", join(folder, "facts"), ...flags], `${includes}int main(void) {${statements.join("\n")}}`);
    return run(join(folder, "facts")).trimEnd().split("\n");
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function factsOfLibrary(library = join(BUILD, "lib/libringside.so.0")) {
  const symbols = run("nm", ["--dynamic", "--defined-only", library]).matchAll(/ [B-Z] (\w+)@+(\S+)/g);
  return [
    `soname: ${run("readelf", ["--dynamic", library]).match(/SONAME.*\[(.*)\]/)[1]}`,
    ...[...symbols].map(([, name, node]) => `symbol ${name}: ${node}`),
  ];
}

/** Each baseline's file, and how to find its facts in a source tree. */
export const INTERFACES = {
  "abi.txt": (root) => [
    ...factsOfHeaders(
      root,
      readdirSync(join(root, "include"))
        .sort()
        .map((name) => `include/${name}`),
    ),
    ...factsOfLibrary(),
  ],
  "protocol.txt": (root) =>
    factsOfHeaders(
      root,
      PROTOCOL_HEADERS.map((name) => `proto/${name}`),
    ),
};

const pathOf = (name) => join(SOURCE, "tests/compatibility", name);
export const baselineOf = (name) => readFileSync(pathOf(name), "utf8").trimEnd().split("\n");

/** A sentence for each way in which the facts of `now` break those that were `released`. */
export function breaksOf(released, now) {
  const [before, after] = [released, now].map((facts) => new Map(facts.map((line) => line.split(/: (.*)/, 2))));
  const leastSize = (value) => Number(value?.match(/^(\d+) bytes or more$/)?.[1]);
  const releasedNodes = new Set([...before].filter(([key]) => key.startsWith("symbol ")).map(([, node]) => node));
  const breaks = [];
  for (const [key, value] of before)
    if (after.get(key) !== value && !(leastSize(after.get(key)) > leastSize(value)))
      breaks.push(`${key} was ${value}, and is ${after.get(key) ?? "gone"}`);
  for (const [key, value] of [...after].filter(([name]) => !before.has(name))) {
    // An older program leaves its padding unset, and its size does not tell.
    if (Number(value.match(/ at (\d+)$/)?.[1]) < leastSize(before.get(key.split(".")[0])))
      breaks.push(`${key} lies within the released size`);
    if (key.startsWith("symbol ") && releasedNodes.has(value))
      breaks.push(`${key} is new, so it needs a new version node`);
  }
  return breaks;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [name, factsOf] of Object.entries(INTERFACES)) {
    const facts = factsOf(SOURCE);
    const breaks = existsSync(pathOf(name)) ? breaksOf(baselineOf(name), facts) : [];
    if (breaks.length > 0) throw new Error(`${name} is broken:\n${breaks.join("\n")}`);
    writeFileSync(pathOf(name), `${facts.join("\n")}\n`);
  }
}
