// A reader of recordings that follows docs/recording-format.md, to show that the page is enough. It uses the zstd program.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { timeText } from "./server.js";

export const [SESSION, DEFINITIONS, RECORDS, STACKS, CODE, INDEX, END] = [1, 2, 3, 4, 5, 6, 7];
export const MAGIC = Buffer.from("895253440d0a1a0a", "hex");
export const MARKER = Buffer.from("b5524201", "hex");

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

export function crc32(...parts) {
  let crc = -1;
  for (const part of parts) for (let i = 0; i < part.length; i++) crc = CRC_TABLE[(crc ^ part[i]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

class Bytes {
  at = 0;
  constructor(bytes) {
    this.bytes = bytes;
  }
  get left() {
    return this.bytes.length - this.at;
  }
  take(count) {
    assert.ok(count <= this.left, "the body ends too soon");
    this.at += count;
    return this.bytes.subarray(this.at - count, this.at);
  }
  u8 = () => this.take(1)[0];
  u16 = () => this.take(2).readUInt16LE();
  u32 = () => this.take(4).readUInt32LE();
  u64 = () => this.take(8).readBigUInt64LE();
  count = () => Number(this.varint());
  varint() {
    for (let value = 0n, shift = 0n; ; shift += 7n) {
      const byte = this.u8();
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return value;
    }
  }
  column(count) {
    const form = this.u8();
    let previous = form & 16 ? this.varint() : 0n;
    const planes = Array.from({ length: form & 15 }, () => this.take(count));
    return Array.from({ length: count }, (_, i) => {
      const stored = planes.reduceRight((value, plane) => (value << 8n) | BigInt(plane[i]), 0n);
      previous = form & 16 ? BigInt.asUintN(64, previous + ((stored >> 1n) ^ -(stored & 1n))) : stored;
      return previous;
    });
  }
}

/** [number, BigInt or Buffer] for each field. */
function fieldsOf(body) {
  const fields = [];
  for (const bytes = new Bytes(body); bytes.left > 0; ) {
    const tag = bytes.count();
    fields.push([tag >> 3, (tag & 7) === 0 ? bytes.varint() : bytes.take(bytes.count())]);
  }
  return fields;
}

function messageOf(body) {
  const fields = fieldsOf(body);
  const all = (number) => fields.filter((field) => field[0] === number).map((field) => field[1]);
  const big = (number) => all(number).at(-1) ?? 0n;
  return { all, big, number: (number) => Number(big(number)), text: (number) => String(all(number).at(-1) ?? "") };
}

/** The sound blocks: {offset, end, head, kind, label, stored, isPacked}. */
export function blocksOf(file) {
  const blocks = [];
  const hasPreamble =
    file.length >= 24 && MAGIC.equals(file.subarray(0, 8)) && crc32(file.subarray(0, 20)) === file.readUInt32LE(20);
  if (hasPreamble) assert.equal(file.readUInt32LE(8), 1);
  let id = hasPreamble ? file.readBigUInt64LE(12) : undefined;
  for (let offset = file.indexOf(MARKER, hasPreamble ? 24 : 0); offset >= 0 && offset + 32 <= file.length; ) {
    const head = file.subarray(offset, offset + 32 + file[offset + 7]);
    const end = offset + head.length + head.readUInt32LE(8);
    const [label, stored] = [head.subarray(32), file.subarray(offset + head.length, end)];
    const isSound =
      end <= file.length &&
      crc32(head.subarray(0, 28), label) === head.readUInt32LE(28) &&
      crc32(stored) === head.readUInt32LE(24) &&
      (id ?? head.readBigUInt64LE(16)) === head.readBigUInt64LE(16);
    if (isSound) {
      id = head.readBigUInt64LE(16);
      blocks.push({ offset, end, head, kind: head.readUInt16LE(4), label, stored, isPacked: head[6] === 1 });
    }
    offset = file.indexOf(MARKER, isSound ? end : offset + 1);
  }
  return blocks;
}

/** The same, each with its unpacked `body`. */
export function unpack(blocks) {
  const input = Buffer.concat(blocks.filter((block) => block.isPacked).map((block) => block.stored));
  const bodies = new Bytes(input.length ? execFileSync("zstd", ["-dc"], { input, maxBuffer: 2 ** 30 }) : input);
  return blocks.map((block) => ({
    ...block,
    body: block.isPacked ? bodies.take(block.head.readUInt32LE(12)) : block.stored,
  }));
}

function readDefinitions(body, { processes, types, threads }) {
  for (const [kind, bytes] of fieldsOf(body)) {
    const { all, number, text } = messageOf(bytes);
    if (kind === 1) processes[number(1)] ??= { id: text(2), pid: number(3), name: text(4), runtime: text(5) };
    if (kind === 3) threads.set(`${number(1)} ${number(2)}`, { process: number(1), tid: number(2), name: text(3) });
    if (kind !== 2) continue;
    const fields = all(10)
      .map(messageOf)
      .map((field) => ({ type: field.number(1), name: field.text(2) }));
    types[number(1)] ??= {
      process: number(2),
      class: number(3),
      provider: text(4),
      name: text(5),
      level: number(7),
      role: number(9),
      clock: number(11),
      fields,
    };
  }
}

const KINDS = [null, "method", "helper", "block", "stub", "native"];
const hex = (number) => `0x${number.toString(16)}`;

function readStacks(body, stacks) {
  const bytes = new Bytes(body);
  assert.equal(bytes.u32(), 1);
  const table = (row) => Array.from({ length: bytes.u32() }, row);
  const strings = [null, ...table(() => String(bytes.take(body.indexOf(0, bytes.at) + 1 - bytes.at).subarray(0, -1)))];
  const string = () => strings[bytes.u32()];
  table(() => bytes.take(32));
  const locations = table(() => {
    const [address, , module, tier, count, kind] = [
      bytes.u64(),
      bytes.u32(),
      string(),
      string(),
      bytes.u16(),
      bytes.u8(),
    ];
    const doubt = bytes.u8() ? { uncertain: true } : {};
    return Array.from({ length: count }, (_, i) => ({
      ...{ address: address ? hex(address) : null, module, tier, kind: KINDS[kind], inlined: i + 1 < count, ...doubt },
      ...{ name: string(), file: string(), line: bytes.u32() || null },
    }));
  });
  const nodes = [null, { stack: [], stack_truncated: false }, { stack: [], stack_truncated: true }];
  const shown = new Map();
  table(() => {
    const caller = nodes[bytes.u32()];
    const location = locations[bytes.u32() - 1];
    const node = { ...caller, stack: [...location, ...caller.stack] };
    const isOfMacro = caller.stack.length > 0 && /^ringside_event_.*_0_/.test(location.at(-1).name);
    shown.set(node, isOfMacro ? caller : node);
    nodes.push(node);
  });
  table(() => {
    const [number, node] = [bytes.u32(), nodes[bytes.u32()]];
    stacks.set(number, shown.get(node) ?? node);
  });
  table(() => stacks.set(bytes.u32(), stacks.get(bytes.u32())));
}

function readCode(body, ranges) {
  for (const [kind, bytes] of fieldsOf(body)) {
    const { all, big, number, text } = messageOf(bytes);
    const key = [1, 2, 3, 4].map(big).join();
    const unloaded = all(5).length ? timeText(big(5)) : null;
    const lines = all(13)
      .map(messageOf)
      .map((line) => [line.number(1), line.number(2), ...[3, 4].map((n) => all(12)[line.number(n) - 1]?.toString())]);
    if (kind === 1)
      ranges.set(key, {
        start: hex(big(1)),
        size: number(2),
        kind: KINDS[number(3)],
        name: text(6),
        heap: text(7),
        lines,
        unloaded,
      });
    if (kind === 2 && ranges.has(key)) ranges.get(key).unloaded = unloaded;
  }
}

const integer = (number) =>
  number <= Number.MAX_SAFE_INTEGER && number >= -Number.MAX_SAFE_INTEGER ? Number(number) : String(number);
const bytesOf = (number) => Buffer.from(BigUint64Array.of(number).buffer);

function real(number, isSingle) {
  if (!Number.isFinite(number)) return String(number);
  for (let digits = 1; isSingle; digits++)
    if (Math.fround(number.toPrecision(digits)) === number) return Number(number.toPrecision(digits));
  return number;
}

/** As the server's JSON has it. */
function valueFrom(type, cell) {
  if (type >= 13) return cell?.toString(type === 13 ? "utf8" : "base64") ?? null;
  if (type === 12) return hex(cell);
  if (type >= 10) return type === 10 ? real(bytesOf(cell).readFloatLE(), true) : real(bytesOf(cell).readDoubleLE());
  if (type >= 6) return integer(BigInt.asIntN(8 << (type - 6), cell));
  return type === 1 ? cell !== 0n : integer(cell);
}

function readGroup(bytes, group, rows) {
  const fields = group.isRaw ? [{ type: 14 }] : group.type.class === 1 ? [{ type: 5 }] : group.type.fields;
  group.columns = fields.map(({ type }) =>
    bytes.column(rows).map((cell) => (type < 13 ? cell : cell ? bytes.take(Number(cell) - 1) : null)),
  );
  for (let tag = bytes.count(); tag !== 0; tag = bytes.count()) group.tagged[tag] = bytes.column(rows);
}

function contextOf(tag, stacks) {
  const id = (number) => number.toString(16).padStart(16, "0");
  const phase = ["inside", "begin", "end", "end"][tag(6)];
  const span = { id: id(tag(3)), phase };
  if (phase !== "inside") span.parent = tag(4) ? id(tag(4)) : null;
  if (phase === "end") span.duration_ns = Number(tag(5));
  return {
    ...(tag(1) || tag(2) ? { activity: Buffer.concat([bytesOf(tag(1)), bytesOf(tag(2))]).toString("hex") } : {}),
    ...(tag(3) ? { span } : {}),
    ...(tag(7) ? (stacks.get(Number(tag(7))) ?? { stack: [], stack_truncated: true }) : {}),
  };
}

function recordOf(group, seq, tid, time, process) {
  const { type } = group;
  const row = group.next++;
  const cells = group.columns.map((column) => column[row]);
  if (type.class === 1) return { type: "lost", seq, process: process.id, tid: tid || null, count: integer(cells[0]) };
  const tag = (number) => group.tagged[number]?.[row] ?? 0n;
  const fields = group.isRaw
    ? null
    : Object.fromEntries(type.fields.map((field, i) => [field.name, valueFrom(field.type, cells[i])]));
  return {
    ...{ type: "event", seq, time: timeText(time), process: process.id, pid: process.pid, tid, fields },
    ...{ provider: type.provider || null, event: type.name || null },
    level: ["error", "critical", "error", "warning", "info", "verbose"][type.level],
    ...(type.role >= 2 ? { role: type.role === 2 ? "counter" : "gauge" } : {}),
    ...(type.clock ? { clock: "coarse" } : {}),
    ...(group.isRaw && tag(6) !== 3n ? { raw: cells[0].toString("base64") } : {}),
    ...contextOf(tag, process.stacks),
  };
}

function readRecords({ label, body }, { types, processes }) {
  const bytes = new Bytes(body);
  const [count, omissions] = [bytes.count(), bytes.count()];
  const [before, omitted] = omissions ? [bytes.column(omissions), bytes.column(omissions)] : [[], []];
  const groups = Array.from({ length: bytes.count() }, () => ({
    type: types[bytes.count()],
    isRaw: bytes.count() === 1,
    tagged: [],
    next: 0,
  }));
  const [groupOf, tids, times] = [bytes.column(count).map(Number), bytes.column(count), bytes.column(count)];
  for (const [i, group] of groups.entries()) readGroup(bytes, group, groupOf.filter((index) => index === i).length);
  let seq = Number(label.readBigUInt64LE(0));
  return groupOf.map((index, i) => {
    for (; Number(before[0]) === i; before.shift()) seq += Number(omitted.shift());
    assert.ok(times[i] >= label.readBigInt64LE(16) && times[i] <= label.readBigInt64LE(24));
    return recordOf(groups[index], seq++, Number(tids[i]), times[i], processes[groups[index].type.process]);
  });
}

/** {session, processes, threads, records}. A process has its `code`, and records are as in a stream, with gaps. */
export function readRecording(file) {
  const blocks = unpack(blocksOf(file));
  const of = (kind) => blocks.filter((block) => block.kind === kind);
  const defined = { processes: [], types: [], threads: new Map() };
  for (const { body } of of(DEFINITIONS)) readDefinitions(body, defined);
  const { processes } = defined;
  for (const process of processes) Object.assign(process, { stacks: new Map(), code: new Map() });
  for (const { label, body } of of(STACKS)) readStacks(body, processes[label.readBigUInt64LE()].stacks);
  for (const { label, body } of of(CODE)) readCode(body, processes[label.readBigUInt64LE()].code);

  let nextSeq = 1n;
  const records = of(RECORDS).flatMap((block) => {
    const count = Number(block.label.readBigUInt64LE(0) - nextSeq);
    nextSeq = block.label.readBigUInt64LE(8);
    return [...(count ? [{ type: "gap", count }] : []), ...readRecords(block, defined)];
  });
  return { session: JSON.parse(of(SESSION).at(-1).body), processes, threads: [...defined.threads.values()], records };
}
