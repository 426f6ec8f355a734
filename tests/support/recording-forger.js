// Making files that our own writer never would, with right checksums.
import { crc32, END, INDEX, MAGIC, MARKER } from "./recording-reader.js";

export const u64 = (...numbers) =>
  Buffer.from(BigUint64Array.from(numbers, (n) => BigInt.asUintN(64, BigInt(n))).buffer);
const u32 = (number) => Buffer.from(Uint32Array.of(number).buffer);
const FILE_ID = u64(0x1234);

export function varints(...numbers) {
  const bytes = [];
  for (let number of numbers.map(BigInt)) {
    for (; number >= 128n; number >>= 7n) bytes.push(Number(number & 127n) | 128);
    bytes.push(Number(number));
  }
  return Buffer.from(bytes);
}

/** From [number, value] pairs. A value is a number, or else text or bytes. */
export function message(...fields) {
  const encode = ([number, value]) =>
    typeof value === "number" || typeof value === "bigint"
      ? [varints(number << 3, value)]
      : [varints((number << 3) | 2, Buffer.byteLength(value)), Buffer.from(value)];
  return Buffer.concat(fields.flatMap(encode));
}

export function preamble(version = 1) {
  const bytes = Buffer.concat([MAGIC, u32(version), FILE_ID]);
  return Buffer.concat([bytes, u32(crc32(bytes))]);
}

/** `claims` may give another `codec`, `storedBytes` or `bodyBytes` than the true ones. */
export function headOf({ kind, label = Buffer.alloc(0), body = Buffer.alloc(0), claims = {} }) {
  const { codec = 0, storedBytes = body.length, bodyBytes = body.length } = claims;
  const start = [MARKER, Buffer.of(kind & 255, kind >> 8, codec, label.length), u32(storedBytes), u32(bodyBytes)];
  const header = Buffer.concat([...start, FILE_ID, u32(crc32(body))]);
  return Buffer.concat([header, u32(crc32(header, label)), label]);
}

/** A closed file of these blocks. Their own index and end are dropped. `editIndex` may change the index's body. */
export function forge(blocks, editIndex = (index) => index) {
  const parts = [preamble()];
  const index = [];
  let offset = parts[0].length;
  for (const block of blocks.filter(({ kind }) => kind !== INDEX && kind !== END)) {
    const [head, body] = [headOf(block), block.body ?? Buffer.alloc(0)];
    index.push(u64(offset), head);
    parts.push(head, body);
    offset += head.length + body.length;
  }
  const body = editIndex(Buffer.concat(index));
  return Buffer.concat([...parts, headOf({ kind: INDEX, body }), body, headOf({ kind: END, label: u64(offset) })]);
}
