// Makes docs/c-api.md and docs/ringside.3 from the public headers, whose comments are the one description of the C API.
// Run it to renew them.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SOURCE = fileURLToPath(new URL("../..", import.meta.url));
const NOTICE = "Made from include/ by `node tests/support/c-reference.js`.";

export const HEADER_TITLES = {
  "ringside.h": "Events and code heaps",
  "ringside_macros.h": "Typed events",
  "ringside_spans.h": "Spans and activities",
  "ringside_counters.h": "Counters and gauges",
  "ringside_listeners.h": "Listeners",
  "ringside_stacks.h": "Stack walkers",
  "ringside_pgo.h": "Profile-guided optimization",
  "ringside_replay.h": "Recording and replaying compilations",
};

/** What a user may name: no bodies of macros, and nothing private. */
function publicText(header) {
  return header
    .replace(/^\/\* (---- All that follows is private|Private\.).*/ms, "")
    .replace(/^\/\* `noplt`.*?^#endif\n|^#if.*?^#(endif|define RINGSIDE_\w+_H)\n/gms, "\n")
    .replace(/^(#define \w+\(.*?\))(.*\\\n)*.*/gm, "$1")
    .replace(/^(struct \w+) \{\n(.*private_.*\n)+\};/gm, "$1 { /* private */ };")
    .replace(/^(#include|#endif|\/\* clang-format|.*(ringside_private|RINGSIDE_PRIVATE)).*\n/gm, "")
    .replace(/^RINGSIDE_API [^;]*;/gm, (call) => call.slice(13).replaceAll(`\n${" ".repeat(13)}`, "\n"))
    .replace(/__attribute__\(\(visibility\("default"\)\)\) /g, "");
}

function partsOfComment(comment) {
  const text = comment.replace(/^\/\*\s(\s?\* )?|\s*\*\/$/g, "").replace(/^ \* ?/gm, "");
  return text.split(/(?<=^\S.*)\n\n|\n\n(?=\S)/m).map((paragraph) => {
    const heading = paragraph.match(/^---- (.*) ----$/)?.[1];
    if (heading) return { heading };
    return paragraph.startsWith("  ") ? { code: paragraph.replace(/^ {2}/gm, "") } : { prose: paragraph };
  });
}

/** Each is a {title}, a {heading}, {prose} or {code}. A comment comes after the declarations that it stands on. */
function partsOf(name) {
  const blocks = publicText(readFileSync(join(SOURCE, "include", name), "utf8")).split(/\n\n+(?=\S)/);
  const parts = blocks.flatMap((block) => {
    const [, comment, code] = block.trim().match(/^(\/\*.*?\*\/)?\s*(.*)$/s);
    return [...(code ? [{ code }] : []), ...(comment ? partsOfComment(comment) : [])];
  });
  return [{ title: HEADER_TITLES[name], name }, ...parts];
}

const NAMES =
  /`([^`]*)`|(<\w+\.h>|\bringside\w*\.h\b|\b(?:ringside|RINGSIDE)_\w+(?:\([^()]*(?:\([^()]*\)[^()]*)?\))?)/g;
const markNames = (text, mark) => text.replace(NAMES, (_, quoted, bare) => mark(quoted ?? bare));

function asMarkdown({ title, name, heading, prose, code }) {
  if (title) return `## ${title}\n\nFrom [\`${name}\`](../include/${name}).`;
  if (heading) return `### ${heading}`;
  return code ? `\`\`\`c\n${code}\n\`\`\`` : markNames(prose, (word) => `\`${word}\``);
}

const escapeRoff = (text) => text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replace(/^[.']/gm, "\\&$&");

function asRoff({ title, heading, prose, code }) {
  if (title) return `.SH ${title.toUpperCase().replaceAll("-", "\\-")}`;
  if (heading) return `.SS ${heading}`;
  if (code) return `.PP\n.nf\n.ft B\n${escapeRoff(code)}\n.ft\n.fi`;
  return `.IP "" 4\n${markNames(escapeRoff(prose), (word) => `\\fB${word}\\fR`)}`;
}

/** Each page's text, by its path. */
export function referencePages() {
  const parts = Object.keys(HEADER_TITLES).flatMap(partsOf);
  const contents = Object.values(HEADER_TITLES).map(
    (title) => `[${title}](#${title.toLowerCase().replaceAll(" ", "-")})`,
  );
  const markdown = `<!-- ${NOTICE} -->

# The C API

Every public call, type and macro, also as \`man 3 ringside\`. Build with \`pkg-config --cflags --libs ringside\`.
[The guide](events.md) shows them at work, and lists the agent's variables.

${contents.map((link) => `- ${link}`).join("\n")}

${parts.map(asMarkdown).join("\n\n")}
`;
  const roff = `.\\" ${NOTICE}
.TH RINGSIDE 3 2026-12-25 Ringside
.SH NAME
ringside \\- write typed events, spans, counters and code ranges for the Ringside server
.SH SYNOPSIS
.nf
#include <ringside.h>
#include <ringside_replay.h> /* only for compilations */

cc program.c $(pkg\\-config \\-\\-cflags \\-\\-libs ringside)
.fi
${parts.map(asRoff).join("\n")}
.SH SEE ALSO
.BR ringside (1).
The manual's page on instrumenting a program lists the agent's variables.
`;
  return { "docs/c-api.md": markdown, "docs/ringside.3": roff.replace(/^(\.S[HS] .*\n)\.PP\n/gm, "$1") };
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(referencePages())) writeFileSync(join(SOURCE, path), text);
