// PGO schemas for the actor, and a reader of saved profiles that follows docs/pgo.md and shares no code with ours.
import assert from "node:assert/strict";
import { constants } from "node:os";
import { gzipSync } from "node:zlib";

export const [LIVE, LOADED] = [1, 2];
export const refusal = (name) => -constants.errno[name];

/** An entry is [kind, site, count, other]. */
export const block = (site) => [65, site, 1, 0];
export const edge = (site, target) => [386, site, 1, target];
export const types = (site, slots = 32) => [
  [177, site, 1, 0x80000000],
  [195, site, slots, 0x80000000],
];
export const methods = (site) => [
  [130, site, 1, 0x20000000],
  [196, site, 32, 0x20000000],
];
export const values = (site) => [
  [561, site, 1, 0],
  [578, site, 32, 0],
];

export const setSchema = (actor, schema) => actor.do("pgo-schema", schema.map((entry) => entry.join(":")).join(","));

/** Returns the counters' address. */
export async function allocate(actor, schema, name, id = 1, hash = 7) {
  await setSchema(actor, schema);
  return actor.do("pgo-allocate", name, id, hash);
}

/** The checksum of a gzip stream is the same CRC-32. */
export const checksumOf = (bytes) => gzipSync(bytes).subarray(-8, -4);

export function readProfile(bytes) {
  let at = 8;
  const take = (size) => {
    at += size;
    return bytes.subarray(at - size, at);
  };
  const u32 = () => take(4).readUInt32LE();
  const u64 = () => Number(take(8).readBigUInt64LE());
  const many = (length, read) => Array.from({ length }, read);
  assert.deepEqual([bytes.toString("latin1", 0, 8), u32(), u32()], ["RINGPGO\n", 1, bytes.length]);
  assert.deepEqual(bytes.subarray(-4), checksumOf(bytes.subarray(0, -4)));
  const [runs, nameCount, methodCount] = [u64(), u32(), u32()];
  const text = () =>
    take(bytes.indexOf(0, at) + 1 - at)
      .toString()
      .slice(0, -1);
  const names = [null, ...many(nameCount, text)];
  const readData = ([kind, , count]) => {
    if (kind === 578) return many(u32(), () => [u64(), u64() / 256]);
    if ((kind & 15) > 2) return many(u32(), () => [names[u64()], u64() / 256]);
    return many(kind & 15 ? count : 0, u64);
  };
  const all = many(methodCount, () => {
    const [name, entries, hash] = [names[u32()], u32(), u64()];
    const schema = many(entries, () => [u32(), u32() | 0, u32(), u32()]);
    return { name, hash, schema, data: schema.map(readData) };
  });
  assert.equal(at, bytes.length - 4);
  return { runs, methods: all };
}
