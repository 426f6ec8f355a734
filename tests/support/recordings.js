// What the tests of recordings share.
import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeFolder, RINGSIDE, run } from "./children.js";
import { Server } from "./server.js";
import { eventsOf } from "./stream.js";

export const parseLines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);
export const numbersOf = (records) => eventsOf(records, "numbered").map((event) => event.fields.number);
export const range = (first, end) => Array.from({ length: end - first }, (_, i) => first + i);

/** Without what is not stored: the end, and the wording of errors. */
export const stored = (records) => records.filter(({ type }) => type !== "end").map(({ error, ...record }) => record);

/** The paths of a session's files, oldest first. */
export const filesOf = ({ folder }) =>
  readdirSync(folder)
    .sort()
    .map((name) => join(folder, name));

export function saveFile(owner, bytes, name = "saved.ringside") {
  const path = join(makeFolder(owner), name);
  writeFileSync(path, bytes);
  return path;
}

/** `ringside print` as NDJSON. Returns {status, output, errors, records}. */
export async function print(owner, path, ...options) {
  const result = await run(owner, RINGSIDE, ["print", path, "--format", "ndjson", ...options]);
  assert.equal(result.signal, null, `print ended with ${result.signal}: ${result.errors}`);
  return { ...result, records: parseLines(result.output) };
}

export async function download(server, session, query = "") {
  const reply = await server.request("GET", `${session}/trace${query}`);
  assert.equal(reply.status, 200, reply.status === 200 ? "" : reply.text);
  return reply.bytes;
}

/** Returns the new session's path. */
export const upload = async (server, bytes) => `/v1/sessions/${(await server.post("/v1/recordings", bytes)).id}`;

/** A new server with the same data folder. The old one has ended. */
export const successorOf = (server, options) => Server.start(server.owner, { folder: server.folder, ...options });

/** Checks that records and gaps account for every seq from 1 on, and returns the last. */
export function checkSeqs(records) {
  let seq = 0;
  for (const record of records) {
    if (record.type === "gap") seq += record.count;
    else if (record.seq !== undefined) assert.equal(record.seq, ++seq);
  }
  return seq;
}
