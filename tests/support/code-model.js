// The meaning of the code heap calls, as plainly as it can be put: a list, with every size worked out when it is needed.
import { BLOCK, STUB } from "./actor.js";

const isStub = (range) => range.kind === STUB;
const firstOf = (ranges) => Math.min(...ranges.map((range) => range.start));

export class CodeModel {
  ranges = [];

  /** `heaps` maps a heap's number to {base, limit}, or to {} if it has no bounds. */
  constructor(heaps) {
    this.heaps = heaps;
  }

  endOf(range) {
    if (range.size > 0) return range.start + range.size;
    const next = firstOf(this.ranges.filter((other) => isStub(other) === isStub(range) && other.start > range.start));
    if (isStub(range)) return Math.min(next, this.endOf(this.blockOf(range)));
    const { limit, end = limit } = this.heaps[range.heap];
    return next < limit ? next : Math.max(end, range.start);
  }

  covers = (range, address) => range.start <= address && address < this.endOf(range);
  blockOf = (stub) => this.ranges.find((range) => range.kind === BLOCK && this.covers(range, stub.start));
  find = (heap, kind, start) =>
    this.ranges.find((range) => range.heap === heap && range.kind === kind && range.start === start);

  resolve(address) {
    const found = this.ranges.filter((range) => this.covers(range, address));
    return found.find(isStub) ?? found[0];
  }

  #drop(test) {
    this.ranges = this.ranges.filter((range) => !test(range));
    const fits = (stub) => this.blockOf(stub) === stub.block && stub.start + stub.size <= this.endOf(stub.block);
    this.ranges = this.ranges.filter((range) => !isStub(range) || fits(range));
  }

  #mayStand(range) {
    const heap = this.heaps[range.heap];
    const end = range.start + Math.max(range.size, 1);
    if (heap.base === undefined ? range.size === 0 : range.start < heap.base || end > heap.limit) return false;
    if (!isStub(range)) return true;
    const outer = this.ranges.filter((other) => !isStub(other)).sort((a, b) => b.start - a.start);
    const block = outer.find((other) => other.start <= range.start);
    if (block?.kind !== BLOCK || block.heap !== range.heap) return false;
    const growsTheHeap =
      block.size === 0 && range.size > 0 && block === outer.find((other) => other.start < heap.limit);
    if (end > this.endOf(block) && growsTheHeap) heap.end = end;
    range.block = block;
    return end <= this.endOf(block);
  }

  #put(range, ...itsStubs) {
    const end = range.start + Math.max(range.size, 1);
    const overlaps = (other) => other.start < end && other.start + Math.max(other.size, 1) > range.start;
    const covered = this.ranges.filter((other) => isStub(other) === isStub(range) && overlaps(other));
    this.ranges = this.ranges.filter((other) => !covered.includes(other) && !covered.includes(other.block));
    this.ranges.push(range, ...itsStubs);
    this.#drop(() => false);
  }

  // Each of these returns whether the call succeeds.

  add(heap, kind, start, size, name) {
    const range = { heap, kind, start, size, name };
    return this.#mayStand(range) && (this.#put(range) ?? true);
  }

  move(heap, kind, from, to) {
    const range = this.find(heap, kind, from);
    if (!range || from === to) return Boolean(range);
    const moved = { ...range, start: to };
    if (!this.#mayStand(moved)) return false;
    const stubs = this.ranges.filter((other) => other.block === range);
    this.ranges = this.ranges.filter((other) => other !== range && other.block !== range);
    this.#put(moved, ...stubs.map((stub) => ({ ...stub, start: stub.start + to - from, block: moved })));
    return true;
  }

  remove(heap, kind, start) {
    const range = this.find(heap, kind, start);
    this.#drop((other) => other === range);
    return Boolean(range);
  }

  end(heap, end) {
    const { base, limit } = this.heaps[heap];
    if (!(base <= end && end <= limit)) return false;
    this.heaps[heap].end = end;
    this.#drop(() => false);
    return true;
  }

  destroy(heap) {
    this.#drop((range) => range.heap === heap);
    delete this.heaps[heap];
    return true;
  }
}
