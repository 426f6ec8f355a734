// A process's generated code at one moment, in columns, since there may be millions of ranges.
import type { CodeSymbol, Doubts, Heap } from "../../api/code";
import { firstIndex } from "../../base/search";
import { HUES, palette } from "../../base/theme";

/** A heap with no bounds owns nothing between its ranges, so no gap in it is drawn longer than this. */
const LONGEST_GAP = 64;

/** Ranges that do not overlap, by address. A place is a count of bytes from the start of the heap's drawing. */
export class Ranges {
  readonly addresses: string[] = [];
  readonly names: string[] = [];
  readonly places: number[] = [];
  readonly ends: number[] = [];
  /** Indexes of CodeMap.styles. */
  readonly styles: number[] = [];
  readonly #bytesBefore: number[] = [];
  #bytes = 0;

  get count(): number {
    return this.places.length;
  }

  get end(): number {
    return this.ends.at(-1) ?? 0;
  }

  add(symbol: CodeSymbol, place: number, style: number): void {
    this.addresses.push(symbol.start);
    this.names.push(symbol.name);
    this.places.push(place);
    this.ends.push(place + Number(symbol.size));
    this.styles.push(style);
    this.#bytesBefore.push(this.#bytes);
    this.#bytes += Number(symbol.size);
  }

  /** The range at that place, or else the next one. */
  from(place: number): number {
    return firstIndex(this.count, (index) => (this.ends[index] as number) > place);
  }

  at(place: number): number | undefined {
    const index = this.from(place);
    return (this.places[index] ?? Infinity) <= place ? index : undefined;
  }

  startingAt(address: bigint): number | undefined {
    const index = firstIndex(this.count, (index) => BigInt(this.addresses[index] as string) >= address);
    return index < this.count && BigInt(this.addresses[index] as string) === address ? index : undefined;
  }

  /** The bytes before that place that lie in a range. `index` is what `from` gives for it. */
  coveredBefore(place: number, index: number): number {
    return (this.#bytesBefore[index] ?? this.#bytes) + Math.max(0, place - (this.places[index] ?? place));
  }
}

export class HeapMap {
  readonly outer = new Ranges();
  readonly stubs = new Ranges();
  /** The last outer range: its address less its place, and the address of its end. */
  #shift = 0n;
  #endAddress: bigint | undefined;

  constructor(
    readonly name: string,
    /** Undefined for a heap that takes ranges anywhere. */
    readonly bounds?: { base: bigint; size: number; used: number },
  ) {}

  get bytes(): number {
    return Math.max(this.bounds?.used ?? 0, this.outer.end);
  }

  get namedBytes(): number {
    return this.outer.coveredBefore(0, this.outer.count);
  }

  holds(address: bigint): boolean {
    return !this.bounds || (address >= this.bounds.base && Number(address - this.bounds.base) < this.bounds.size);
  }

  add(symbol: CodeSymbol, address: bigint, style: number): void {
    if (symbol.kind !== "stub" && !this.bounds) {
      const gap = Math.min(Number(address - (this.#endAddress ?? address)), LONGEST_GAP);
      this.#shift = address - BigInt(this.outer.end + gap);
      this.#endAddress = address + BigInt(symbol.size);
    }
    const place = Number(address - (this.bounds?.base ?? this.#shift));
    (symbol.kind === "stub" ? this.stubs : this.outer).add(symbol, place, style);
  }

  addressOf(place: number): bigint {
    if (this.bounds) return this.bounds.base + BigInt(Math.floor(place));
    const index = this.outer.from(place);
    const into = Math.max(0, Math.floor(place - (this.outer.places[index] ?? place)));
    return BigInt(this.outer.addresses[index] ?? 0) + BigInt(into);
  }
}

/** One range of a map. */
export interface Spot {
  heap: HeapMap;
  ranges: Ranges;
  index: number;
}

export interface Style {
  label: string;
  colour: string;
}

const KIND_COLOURS: Record<string, string> = { helper: "hue-7", block: "block", stub: "hue-6" };
const tierColour = palette(HUES - 2);

export const styleLabel = ({ kind, tier, precompiled }: Pick<CodeSymbol, "kind" | "tier" | "precompiled">): string =>
  [kind, tier ?? (precompiled && "precompiled")].filter(Boolean).join(", ");

export class CodeMap {
  readonly heaps: HeapMap[] = [];
  readonly styles: Style[] = [];
  doubts: Doubts = {};
  count = 0;
  readonly #heapsByName = new Map<string, HeapMap[]>();
  readonly #styleIndexes = new Map<string, number>();

  /** How far a heap was used is known only for the present. */
  constructor(heaps: Heap[], isPresent: boolean) {
    for (const { name, base, size, used_bytes } of heaps) {
      const bounds = { base: BigInt(base), size: Number(size), used: isPresent ? Number(used_bytes) : 0 };
      if (bounds.size > 0) this.#addHeap(new HeapMap(name, bounds));
    }
  }

  #addHeap(heap: HeapMap): HeapMap {
    this.heaps.push(heap);
    this.#heapsByName.set(heap.name, [...(this.#heapsByName.get(heap.name) ?? []), heap]);
    return heap;
  }

  #styleOf(symbol: CodeSymbol): number {
    const label = styleLabel(symbol);
    const index = this.#styleIndexes.get(label) ?? this.styles.length;
    if (index === this.styles.length) {
      this.styles.push({ label, colour: KIND_COLOURS[symbol.kind] ?? tierColour(label) });
      this.#styleIndexes.set(label, index);
    }
    return index;
  }

  /** In the order of the API: by address, and a block before its stubs. */
  add(symbol: CodeSymbol): void {
    const address = BigInt(symbol.start);
    const heap = this.#heapsByName.get(symbol.heap)?.find((heap) => heap.holds(address));
    (heap ?? this.#addHeap(new HeapMap(symbol.heap))).add(symbol, address, this.#styleOf(symbol));
    this.count++;
  }

  find(start: string, kind: string): Spot | undefined {
    for (const heap of this.heaps) {
      const ranges = kind === "stub" ? heap.stubs : heap.outer;
      const index = ranges.startingAt(BigInt(start));
      if (index !== undefined) return { heap, ranges, index };
    }
    return undefined;
  }
}
