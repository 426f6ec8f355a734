// Drawing one row of a heap. The work follows the row's pixels, however many ranges it holds.
import { colour } from "../../base/theme";
import { drawLabel } from "../../parts/surface";
import type { Matches } from "./loading";
import type { HeapMap, Ranges, Spot, Style } from "./map";

export const ROW_HEIGHT = 22;
const BAR_HEIGHT = ROW_HEIGHT - 3;
const STUB_INSET = 3;
/** Narrower ranges are drawn by the pixel, with no edges. */
const LEAST_OWN_WIDTH = 4;
const DIMMED = 0.2;

export interface Row {
  heap: HeapMap;
  /** Places in the heap. */
  from: number;
  to: number;
  left: number;
  top: number;
  bytesPerPixel: number;
}

export interface Brush {
  context: CanvasRenderingContext2D;
  styles: Style[];
  matches?: Matches;
}

const xOf = (row: Row, place: number): number =>
  row.left + (Math.min(Math.max(place, row.from), row.to) - row.from) / row.bytesPerPixel;

/** Joins neighbouring pixels of one look into one rectangle. */
class Run {
  #from = 0;
  #to = 0;
  #fill = "";
  #alpha = 1;
  #height = 0;

  constructor(
    readonly context: CanvasRenderingContext2D,
    readonly bottom: number,
  ) {}

  add(from: number, to: number, fill: string, alpha: number, height: number): void {
    if (from > this.#to + 0.01 || fill !== this.#fill || alpha !== this.#alpha || height !== this.#height) {
      this.flush();
      [this.#from, this.#fill, this.#alpha, this.#height] = [from, fill, alpha, height];
    }
    this.#to = to;
  }

  flush(): void {
    if (this.#height === 0) return;
    this.context.fillStyle = this.#fill;
    this.context.globalAlpha = this.#alpha;
    this.context.fillRect(this.#from, this.bottom - this.#height, this.#to - this.#from, this.#height);
    this.context.globalAlpha = 1;
    this.#height = 0;
  }
}

function drawRanges({ context, styles, matches }: Brush, row: Row, ranges: Ranges, inset: number): void {
  const [height, running] = [BAR_HEIGHT - 2 * inset, matches?.running.get(ranges)];
  const run = new Run(context, row.top + inset + height);
  for (let index = ranges.from(row.from), done = row.from; (ranges.places[index] ?? Infinity) < row.to; ) {
    const start = Math.max(ranges.places[index] as number, done);
    done = Math.max(ranges.ends[index] as number, start + row.bytesPerPixel);
    const next =
      (ranges.ends[index + 1] ?? Infinity) > done && done === ranges.ends[index] ? index + 1 : ranges.from(done);
    const last = Math.max(index, next - 1);
    const alpha = running && running[last] === (running[index - 1] ?? 0) ? DIMMED : 1;
    const [left, right] = [xOf(row, start), xOf(row, done)];
    const hasEdges = right - left >= LEAST_OWN_WIDTH;
    const style = styles[ranges.styles[index] as number] as Style;
    run.add(left, right - Number(hasEdges), colour(style.colour), alpha, height);
    const holdsStubs = ranges !== row.heap.stubs && style.colour === "block" && hasStubs(row, start, done);
    if (right - left > 6 * LEAST_OWN_WIDTH && !holdsStubs) {
      run.flush();
      context.fillStyle = colour(alpha === 1 ? "on-hue" : "muted");
      drawLabel(context, ranges.names[index] as string, { x: left + 4, y: row.top + BAR_HEIGHT / 2 }, right - left - 8);
    }
    if (done >= row.to) break;
    index = next;
  }
  run.flush();
}

const hasStubs = ({ heap: { stubs } }: Row, from: number, to: number): boolean =>
  (stubs.places[stubs.from(from)] ?? Infinity) < to;

/** Each pixel is filled from below by the share of its bytes that no range names, and never by less than a line. */
function drawUnnamed(context: CanvasRenderingContext2D, row: Row): void {
  const ranges = row.heap.outer;
  const run = new Run(context, row.top + BAR_HEIGHT);
  let covered = ranges.coveredBefore(row.from, ranges.from(row.from));
  for (let from = row.from; from < row.to; from += row.bytesPerPixel) {
    const to = Math.min(from + row.bytesPerPixel, row.to);
    const coveredBy = ranges.coveredBefore(to, ranges.from(to));
    const share = 1 - (coveredBy - covered) / (to - from);
    if (share > 1e-6) run.add(xOf(row, from), xOf(row, to), colour("unnamed"), 1, Math.ceil(share * BAR_HEIGHT - 1e-3));
    covered = coveredBy;
  }
  run.flush();
}

export function drawRow(brush: Brush, row: Row, selected: Spot | undefined): void {
  const { context } = brush;
  drawRanges(brush, row, row.heap.outer, 0);
  drawRanges(brush, row, row.heap.stubs, STUB_INSET);
  if (row.heap.bounds) drawUnnamed(context, row);
  if (selected?.heap !== row.heap) return;
  const [start, end] = [
    selected.ranges.places[selected.index] as number,
    selected.ranges.ends[selected.index] as number,
  ];
  if (end <= row.from || start >= row.to) return;
  context.strokeStyle = colour("text");
  context.lineWidth = 2;
  context.strokeRect(xOf(row, start), row.top, Math.max(xOf(row, end) - xOf(row, start) - 1, 2), BAR_HEIGHT);
}
