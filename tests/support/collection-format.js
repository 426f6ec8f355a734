// A second reader and writer of collections, after docs/collection-format.md. It shares no code with the first.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";

export const [CONTEXTS, FILE, NAMES, INDEX, END] = [1, 2, 3, 4, 5];
const SIGNATURE = Buffer.from("895253430d0a1a0a", "hex");
const MARKER = Buffer.from("\xb1RSblock", "latin1");

/** The CRC-32 that ends a gzip stream. */
const crc32 = (bytes) => gzipSync(bytes, { level: 0 }).subarray(-8, -4);
export const sha256 = (bytes) => createHash("sha256").update(bytes).digest();

export function number(size, value) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes.subarray(0, size);
}

/** Strings get their NUL. */
const join = (...pieces) =>
  Buffer.concat(pieces.map((piece) => (Buffer.isBuffer(piece) ? piece : Buffer.from(`${piece}\0`))));
const sealed = (bytes) => join(bytes, crc32(bytes));

export const header = (version = 1) => sealed(join(SIGNATURE, number(4, version)));
export const part = (tag, ...pieces) => join(number(1, tag), number(4, join(...pieces).length), ...pieces);

export function block(kind, contents, count = 0, first = 0) {
  const size = number(4, contents.length);
  const fields = [number(2, kind), number(2, 0), size, size, number(4, count), number(8, first), crc32(contents)];
  return join(sealed(join(MARKER, ...fields)), contents);
}

/** A whole file, with no compression. Each context is its parts. */
export function writeCollection(contexts, files = [], otherBlocks = []) {
  let [bytes, index] = [join(header(), ...otherBlocks), Buffer.alloc(0)];
  const add = (kind, contents, count, first, ...digest) => {
    index = join(index, number(4, kind), number(4, count), number(8, first), number(8, bytes.length), ...digest);
    bytes = join(bytes, block(kind, contents, count, first));
  };
  for (const contents of files) add(FILE, contents, 0, 0, sha256(contents));
  add(CONTEXTS, join(...contexts.flatMap((parts) => [number(4, join(...parts).length), ...parts])), contexts.length, 1);
  return join(
    bytes,
    block(INDEX, index),
    block(END, join(number(8, bytes.length), number(8, contexts.length), number(8, 0))),
  );
}

/** Every block, front to back, with its checksums verified. */
export function readBlocks(bytes) {
  assert.deepEqual(bytes.subarray(0, 16), header());
  const blocks = [];
  for (let offset = 16; offset < bytes.length; offset = blocks.at(-1).end) {
    const head = bytes.subarray(offset, offset + 40);
    const stored = bytes.subarray(offset + 40, offset + 40 + head.readUInt32LE(12));
    assert.deepEqual(
      [head.subarray(0, 8), head.subarray(32, 36), head],
      [MARKER, crc32(stored), sealed(head.subarray(0, 36))],
    );
    const contents = head.readUInt16LE(10) === 1 ? execFileSync("zstd", ["-dc"], { input: stored }) : stored;
    assert.equal(contents.length, head.readUInt32LE(16));
    const [kind, count, first] = [head.readUInt16LE(8), head.readUInt32LE(20), Number(head.readBigUInt64LE(24))];
    blocks.push({ kind, count, first, contents, offset, end: offset + 40 + stored.length });
  }
  return blocks;
}

/** The contexts of one block, each as a list of [tag, bytes]. */
export function readContexts({ contents }) {
  const contexts = [];
  for (let at = 0; at < contents.length; ) {
    const [end, parts] = [at + 4 + contents.readUInt32LE(at), []];
    for (at += 4; at < end; at += 5 + parts.at(-1)[1].length)
      parts.push([contents[at], contents.subarray(at + 5, at + 5 + contents.readUInt32LE(at + 1))]);
    contexts.push(parts);
  }
  return contexts;
}
