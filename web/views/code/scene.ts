// Heaps drawn as memory: each is wrapped into rows, one heap below another. Zooming gives a heap more rows.
import { addressText, clamp, countOf, shareText, sizeText } from "../../base/format";
import { colour } from "../../base/theme";
import { drawLabel, type Point, type Scene, type Size } from "../../parts/surface";
import type { Matches } from "./loading";
import type { CodeMap, HeapMap, Spot } from "./map";
import { drawRow, ROW_HEIGHT } from "./rows";

const HEADING_HEIGHT = 38;
const MARGIN = 12;
const ADDRESS_WIDTH = 116;
const NARROW = 600;
const LEAST_BYTES_PER_PIXEL = 1 / 8;
/** A range that is brought into view gets at least so many pixels. */
const REVEALED_WIDTH = 120;

interface Section {
  heap: HeapMap;
  /** Of its first row, from the top of the whole drawing. */
  top: number;
  rows: number;
  rowBytes: number;
}

function headingOf(heap: HeapMap): string {
  const facts = [
    sizeText(heap.bounds ? heap.bytes : heap.namedBytes),
    countOf(heap.outer.count + heap.stubs.count, "range"),
  ];
  const unnamed = heap.bytes - heap.namedBytes;
  if (!heap.bounds) facts.push("scattered; the gaps are not to scale");
  else if (unnamed > 0) facts.push(`${sizeText(unnamed)} unnamed (${shareText(unnamed / heap.bytes)})`);
  return `${heap.name}  ·  ${facts.join("  ·  ")}`;
}

export class CodeScene implements Scene {
  map: CodeMap | undefined;
  matches: Matches | undefined;
  selected: Spot | undefined;
  #size: Size = { width: 1, height: 1 };
  #sections: Section[] = [];
  #zoom = 1;
  #scroll = 0;
  #toReveal: Spot | undefined;

  constructor(readonly onChoose: (address: bigint) => void) {}

  get #left(): number {
    return this.#size.width < NARROW ? MARGIN : MARGIN + ADDRESS_WIDTH;
  }

  get #width(): number {
    return Math.max(this.#size.width - this.#left - MARGIN, 1);
  }

  /** Unzoomed, the heaps share the height by the roots of their sizes, so that a small one can be seen too. */
  #layOut(): void {
    const heaps = this.map?.heaps.filter((heap) => heap.bytes > 0) ?? [];
    const rowsInView = (this.#size.height - MARGIN - heaps.length * HEADING_HEIGHT) / ROW_HEIGHT - heaps.length;
    const weight = heaps.reduce((sum, heap) => sum + Math.sqrt(heap.bytes), 0);
    let top = 0;
    this.#sections = heaps.map((heap) => {
      const wanted = (1 + Math.max(0, Math.floor((rowsInView * Math.sqrt(heap.bytes)) / weight))) * this.#zoom;
      const rowBytes = Math.ceil(Math.max(heap.bytes / wanted, this.#width * LEAST_BYTES_PER_PIXEL) / 16) * 16;
      const section = { heap, top: top + HEADING_HEIGHT, rows: Math.ceil(heap.bytes / rowBytes), rowBytes };
      top = section.top + section.rows * ROW_HEIGHT;
      return section;
    });
    this.#scroll = clamp(this.#scroll, 0, top + MARGIN - this.#size.height);
  }

  #placeAt({ x, y }: Point): { section: Section; place: number; inside: boolean } | undefined {
    const section = this.#sections.findLast(({ top }) => top - HEADING_HEIGHT <= y + this.#scroll);
    if (!section) return undefined;
    const [row, across] = [Math.floor((y + this.#scroll - section.top) / ROW_HEIGHT), (x - this.#left) / this.#width];
    const place = (row + clamp(across, 0, 0.9999)) * section.rowBytes;
    const inside = across >= 0 && across < 1 && place >= 0 && place < section.heap.bytes;
    return { section, place: clamp(place, 0, section.heap.bytes), inside };
  }

  /** From the top of the whole drawing. */
  #depthOf(heap: HeapMap, place: number): number {
    const section = this.#sections.find((section) => section.heap === heap);
    return section ? section.top + (Math.floor(place / section.rowBytes) + 0.5) * ROW_HEIGHT : 0;
  }

  reveal(spot: Spot): void {
    this.#toReveal = spot;
  }

  #bringIntoView({ heap, ranges, index }: Spot): void {
    const [start, end] = [ranges.places[index] as number, ranges.ends[index] as number];
    const rowBytes = this.#sections.find((section) => section.heap === heap)?.rowBytes ?? 0;
    const shortfall = REVEALED_WIDTH / (((end - start) / rowBytes) * this.#width);
    if (shortfall > 4) this.#zoom *= shortfall;
    this.#layOut();
    const y = this.#depthOf(heap, start) - this.#scroll;
    if (y < ROW_HEIGHT || y > this.#size.height - ROW_HEIGHT) this.#scroll += y - this.#size.height / 2;
    this.#layOut();
  }

  draw(context: CanvasRenderingContext2D, size: Size): void {
    this.#size = size;
    this.#layOut();
    if (this.#toReveal) this.#bringIntoView(this.#toReveal);
    this.#toReveal = undefined;
    const brush = { context, styles: this.map?.styles ?? [], matches: this.matches };
    for (const { heap, top, rows, rowBytes } of this.#sections) {
      const y = top - this.#scroll;
      if (y - HEADING_HEIGHT > size.height) break;
      context.fillStyle = colour("text");
      if (y > 0) drawLabel(context, headingOf(heap), { x: MARGIN, y: y - 13 }, size.width - 2 * MARGIN);
      for (
        let row = Math.max(0, Math.floor(-y / ROW_HEIGHT));
        row < rows && y + row * ROW_HEIGHT < size.height;
        row++
      ) {
        const [from, rowTop] = [row * rowBytes, Math.round(y + row * ROW_HEIGHT)];
        context.fillStyle = colour("muted");
        drawLabel(context, addressText(heap.addressOf(from)), { x: MARGIN, y: rowTop + 10 }, this.#left - MARGIN);
        const to = Math.min(from + rowBytes, heap.bytes);
        const bytesPerPixel = rowBytes / this.#width;
        drawRow(brush, { heap, from, to, left: this.#left, top: rowTop, bytesPerPixel }, this.selected);
      }
    }
  }

  pan(by: Point): void {
    this.#scroll -= by.y;
  }

  zoom(factor: number, around: Point): void {
    const before = this.#placeAt(around);
    const canGrow = this.#sections.some(({ rowBytes }) => rowBytes > this.#width * LEAST_BYTES_PER_PIXEL + 16);
    if (!before || (factor > 1 && !canGrow)) return;
    this.#zoom = Math.max(1, this.#zoom * factor);
    this.#layOut();
    this.#scroll = this.#depthOf(before.section.heap, before.place) - around.y;
    this.#layOut();
  }

  #describe({ ranges, index }: Spot): string[] {
    const size = (ranges.ends[index] as number) - (ranges.places[index] as number);
    const style = this.map?.styles[ranges.styles[index] as number]?.label ?? "";
    return [ranges.names[index] as string, style, `${sizeText(size)} at ${ranges.addresses[index]}`];
  }

  describe(at: Point): string[] | undefined {
    const found = this.#placeAt(at);
    if (!found?.inside) return undefined;
    const { heap } = found.section;
    for (const ranges of [heap.stubs, heap.outer]) {
      const index = ranges.at(found.place);
      if (index !== undefined) return this.#describe({ heap, ranges, index });
    }
    if (!heap.bounds) return undefined;
    const next = heap.outer.from(found.place);
    const [from, to] = [heap.outer.ends[next - 1] ?? 0, heap.outer.places[next] ?? heap.bytes];
    return ["Unnamed", "in use, and in no range", `${sizeText(to - from)} at ${addressText(heap.addressOf(from))}`];
  }

  choose(at: Point): void {
    const found = this.#placeAt(at);
    if (found?.inside) this.onChoose(found.section.heap.addressOf(found.place));
  }

  #neighbour(step: number): Spot | undefined {
    const { selected } = this;
    if (selected?.ranges.places[selected.index + step] !== undefined)
      return { ...selected, index: selected.index + step };
    const heaps = this.map?.heaps.filter((heap) => heap.outer.count > 0) ?? [];
    const heap = selected ? heaps[heaps.indexOf(selected.heap) + step] : heaps[0];
    return heap && { heap, ranges: heap.outer, index: step > 0 || !selected ? 0 : heap.outer.count - 1 };
  }

  press(key: string): string | undefined {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return undefined;
    const spot = this.#neighbour(key === "ArrowLeft" ? -1 : 1);
    if (!spot) return "No more ranges";
    this.selected = spot;
    this.onChoose(BigInt(spot.ranges.addresses[spot.index] as string));
    return this.#describe(spot).join(", ");
  }
}
