// A real .NET EventPipe session, asked for and read through the runtime's diagnostics socket as dotnet-trace does.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Child, makeFolder, SOURCE } from "../support/children.js";
import { compileCSharp, DOTNET_ENVIRONMENT } from "../support/dotnet.js";
import { direct } from "./tools.js";

const [EVENT_PIPE, STOP_TRACING, COLLECT_TRACING_3] = [2, 1, 4];
const HEADER_BYTES = 20;
const PAIR_BYTES = 16;

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const text = (value) => Buffer.concat([u32(value.length + 1), Buffer.from(`${value}\0`, "utf16le")]);

/** A 256 MiB buffer, the nettrace format, no rundown, no stacks, and one provider at every keyword and level. */
const SESSION = [u32(256), u32(1), Buffer.of(0, 0), u32(1), Buffer.alloc(8, 0xff), u32(5), text("Bench"), u32(0)];

/** Returns the session's id, and a promise of all that follows it. */
async function command(path, id, parts) {
  const payload = Buffer.concat(parts);
  const header = Buffer.from("DOTNET_IPC_V1".padEnd(HEADER_BYTES, "\0"));
  header.writeUInt16LE(HEADER_BYTES + payload.length, 14);
  header.set([EVENT_PIPE, id], 16);
  const socket = connect(path);
  socket.write(Buffer.concat([header, payload]));
  await once(socket, "readable");
  const reply = socket.read(HEADER_BYTES + 8);
  assert.equal(reply?.[17], 0, "the runtime refused the command");
  return { session: reply.subarray(HEADER_BYTES), rest: socket.toArray().then(Buffer.concat) };
}

/** An event's header has a byte of flags, and then only what differs from the event before. */
function pairsInBlock(block) {
  let [at, size, pairs] = [block.readUInt16LE(0), 0, 0];
  const varint = () => {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = block[at++];
      value += (byte & 127) * scale;
    }
    return value;
  };
  while (at < block.length) {
    const flags = block[at++];
    // Its type; its sequence number, capturing thread and processor; its thread; its stack; and always its time.
    const numbers = (flags & 1) + (flags & 2 ? 3 : 0) + (flags & 4 ? 1 : 0) + (flags & 8 ? 1 : 0) + 1;
    for (let i = 0; i < numbers; i++) varint();
    at += (flags & 16 ? 16 : 0) + (flags & 32 ? 16 : 0);
    if (flags & 128) size = varint();
    at += size;
    pairs += size === PAIR_BYTES;
  }
  return pairs;
}

/** Walks the objects of a version 4 nettrace stream. */
function countPairs(trace) {
  const [OBJECT, FIRST_OBJECT, TYPE_BYTES, TRACE_BYTES] = [5, 32, 15, 48];
  let pairs = 0;
  for (let at = FIRST_OBJECT; trace[at] === OBJECT; at++) {
    const nameEnd = at + TYPE_BYTES + trace.readUInt32LE(at + TYPE_BYTES - 4);
    const name = trace.toString("latin1", at + TYPE_BYTES, nameEnd);
    const start = name === "Trace" ? nameEnd + 1 : (nameEnd + 8) & ~3;
    at = start + (name === "Trace" ? TRACE_BYTES : trace.readUInt32LE(nameEnd + 1));
    if (name === "EventBlock") pairs += pairsInBlock(trace.subarray(start, at));
  }
  return pairs;
}

export async function startEventPipe(owner) {
  const folder = makeFolder(owner);
  const assembly = await compileCSharp(owner, "EventPipeWriter.cs", join(SOURCE, "tests/bench/EventPipeWriter.cs"));
  const writer = await direct(
    new Child(owner, "dotnet", [assembly], { env: { ...DOTNET_ENVIRONMENT, TMPDIR: folder } }),
  );
  const socket = readdirSync(folder).find((name) => name.startsWith("dotnet-diagnostic-"));
  const record = async (work) => {
    const { session, rest } = await command(join(folder, socket), COLLECT_TRACING_3, SESSION);
    const result = await work();
    await command(join(folder, socket), STOP_TRACING, [session]);
    return { result, events: countPairs(await rest), lost: 0 };
  };
  return { name: "EventPipe", writer, record };
}
