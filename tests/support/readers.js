// Exports as other people's programs read them: Python's csv module, and protoc.
import assert from "node:assert/strict";
import { Child } from "./children.js";

async function pipeThrough(owner, command, args, input) {
  const child = new Child(owner, command, args);
  child.process.stdin.end(input);
  const { status, output, errors } = await child.wait();
  assert.deepEqual([status, errors], [0, ""], `${command} refused its input`);
  return output;
}

const READ_CSV = `
import csv, io, json, sys
csv.field_size_limit(1 << 30)
json.dump(list(csv.reader(io.TextIOWrapper(sys.stdin.buffer, "utf-8", newline=""), strict=True)), sys.stdout)`;

/** Returns {header, rows}. A row is an object of the cells that are not empty. */
export async function readCsv(owner, bytes) {
  const [header, ...lines] = JSON.parse(await pipeThrough(owner, "python3", ["-c", READ_CSV], bytes));
  assert.equal(new Set(header).size, header.length, "no two columns have one name");
  for (const line of lines) assert.equal(line.length, header.length, `every row is as wide as the header: ${line}`);
  const rowOf = (line) => Object.fromEntries(line.map((cell, i) => [header[i], cell]).filter(([, cell]) => cell));
  return { header, rows: lines.map(rowOf) };
}

const ESCAPES = { n: "\n", r: "\r", t: "\t" };
const BINARY_FIELD = /^(bytes_value|trace_id|span_id|parent_span_id)$/;

function parseValue(name, text) {
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  if (text === "true" || text === "false") return text === "true";
  if (!text.startsWith('"')) return /^[A-Z]/.test(text) ? text : Number(text.replace("inf", "Infinity"));
  const unescaped = text
    .slice(1, -1)
    .replace(/\\(?:([0-7]{3})|(.))/g, (_, octal, letter) =>
      octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter),
    );
  return Buffer.from(unescaped, "latin1").toString(BINARY_FIELD.test(name) ? "hex" : "utf8");
}

/**
 * Decodes a message with protoc, which `schema` tells where to find its type. The fields that `lists` names are arrays.
 * A field that the schema lacks is a failure, unless `lenient`.
 */
export async function readProtobuf(owner, { schema, type, lists, lenient }, bytes) {
  const text = await pipeThrough(owner, "protoc", [`--decode=${type}`, ...schema], bytes);
  const open = [{}];
  for (const line of text.split("\n").map((each) => each.trim())) {
    if (line === "}") open.pop();
    if (line === "}" || line === "") continue;
    const [, name, scalar] = line.match(/^(\S+?)(?:: (.*)| \{)$/);
    assert.ok(lenient || !/^\d/.test(name), `the schema has no field ${line}`);
    const [message, value] = [open.at(-1), scalar === undefined ? {} : parseValue(name, scalar)];
    if (lists.includes(name)) {
      message[name] ??= [];
      message[name].push(value);
    } else {
      message[name] = value;
    }
    if (scalar === undefined) open.push(value);
  }
  return open[0];
}
