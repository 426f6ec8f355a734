// The timeline's window and what is under the pointer. It draws the last reply, stretched, until the next has come.
import type { Timeline } from "../../api/sessions";
import { clamp, countOf, countText, durationText } from "../../base/format";
import { colour } from "../../base/theme";
import { clockText, later, SECOND, timeOf } from "../../base/time";
import { drawLabel, type Point, type Scene, type Size } from "../../parts/surface";
import { drawCounter, drawLosses, drawMarks, drawRuler, extentOf, heightOf, RULER_HEIGHT, type Scale } from "./drawing";
import { type Lane, layOutLanes, type Mark, marksOf } from "./lanes";

const LABEL_WIDTH = 150;
const NARROW_LABEL_WIDTH = 84;
const NARROW = 600;
const LEAST_SPAN = 100;
const MOST_SPAN = 30 * 86400 * SECOND;
/** How near the pointer must be to a thin mark. */
const REACH = 3;

export interface Window {
  from: bigint;
  span: number;
}

interface Listener {
  onMove: (window: Window) => void;
  onChoose: (seq: number) => void;
}

export class TimelineScene implements Scene {
  window: Window = { from: 0n, span: SECOND };
  chosen: number | undefined;
  #timeline: Timeline | undefined;
  #origin = 0n;
  #lanes: (Lane & { marks: Mark[] })[] = [];
  #size: Size = { width: 1000, height: 1 };
  #scroll = 0;

  constructor(readonly listener: Listener) {}

  show(timeline: Timeline, processName: (id: string) => string): void {
    if (timeline === this.#timeline) return;
    this.#timeline = timeline;
    this.#origin = timeOf(timeline.from);
    this.#lanes = layOutLanes(timeline, processName).map((lane) => ({ ...lane, marks: marksOf(lane) }));
  }

  get #left(): number {
    return this.#size.width < NARROW ? NARROW_LABEL_WIDTH : LABEL_WIDTH;
  }

  get pixels(): number {
    return this.#size.width - this.#left;
  }

  get #scale(): Scale {
    const [left, shift, perPixel] = [
      this.#left,
      Number(this.#origin - this.window.from),
      this.window.span / this.pixels,
    ];
    return { left, right: this.#size.width, xOf: (start) => left + (start + shift) / perPixel };
  }

  draw(context: CanvasRenderingContext2D, size: Size): void {
    this.#size = size;
    const [scale, last, types] = [this.#scale, this.#lanes.at(-1), this.#timeline?.types ?? []];
    this.#scroll = clamp(this.#scroll, 0, (last ? last.top + last.height : 0) + RULER_HEIGHT - size.height);
    for (const { label, thread, counter, marks, height, top: depth } of this.#lanes) {
      const top = depth + RULER_HEIGHT - this.#scroll;
      if (top + height < 0 || top > size.height) continue;
      const [place, isHeading] = [{ context, scale, top, height }, !thread && !counter];
      context.fillStyle = colour(isHeading ? "raised" : "line");
      context.fillRect(0, isHeading ? top : top + height - 1, size.width, isHeading ? height : 1);
      context.fillStyle = colour(isHeading ? "text" : "muted");
      drawLabel(context, label, { x: 12, y: top + 13 }, (isHeading ? size.width : scale.left) - 16);
      drawMarks(place, marks, types, this.chosen);
      if (thread) drawLosses(place, thread);
      if (counter) drawCounter(place, counter, types[counter.type]?.role === "gauge");
    }
    drawRuler(context, size, scale.left, this.window.from, this.window.span);
  }

  #moveTo(from: bigint, span: number): void {
    this.window = { from: from > 0n ? from : 0n, span };
    this.listener.onMove(this.window);
  }

  pan(by: Point): void {
    this.#scroll -= by.y;
    const { from, span } = this.window;
    if (by.x !== 0) this.#moveTo(later(from, (-by.x * span) / this.pixels), span);
  }

  zoom(factor: number, around: Point): void {
    const { from, span } = this.window;
    const [share, next] = [
      clamp((around.x - this.#left) / this.pixels, 0, 1),
      clamp(span / factor, LEAST_SPAN, MOST_SPAN),
    ];
    this.#moveTo(later(from, share * (span - next)), next);
  }

  #zoomTo({ start, duration }: Mark): void {
    const margin = Math.max(duration / 4, LEAST_SPAN);
    this.#moveTo(later(this.#origin, start - margin), duration + 2 * margin);
  }

  #laneAt({ x, y }: Point): [lane: Lane & { marks: Mark[] }, y: number] | undefined {
    const depth = y - RULER_HEIGHT + this.#scroll;
    const lane = this.#lanes.find(({ top, height }) => depth >= top && depth < top + height);
    return lane && y >= RULER_HEIGHT && x >= this.#left ? [lane, depth - lane.top] : undefined;
  }

  #markAt(at: Point): Mark | undefined {
    const [scale, [lane, y = 0] = []] = [this.#scale, this.#laneAt(at)];
    const within = (reach: number) => (mark: Mark) => {
      const [x, width] = extentOf(mark, scale);
      return (
        width > 0 &&
        at.x >= x - reach &&
        at.x <= x + width + reach &&
        y >= mark.top &&
        y <= mark.top + heightOf(mark) + 1
      );
    };
    return lane?.marks.find(within(0)) ?? lane?.marks.find(within(REACH));
  }

  #describe(mark: Mark): string[] {
    const { event = "", provider = "" } = this.#timeline?.types[mark.type] ?? {};
    const time = clockText(later(this.#origin, mark.start), 6);
    if (mark.count > 1)
      return [`${event}, and others`, `${countOf(mark.count, mark.isSpan ? "span" : "event")}; click to zoom in`, time];
    if (mark.remark) return [event, mark.remark, time];
    return [mark.isSpan ? `${event} · ${durationText(mark.duration)}` : event, provider, time];
  }

  describe(at: Point): string[] | undefined {
    const [scale, [lane] = [], mark] = [this.#scale, this.#laneAt(at), this.#markAt(at)];
    const loss = lane?.thread?.losses.find(([start]) => Math.abs(scale.xOf(start) - at.x) <= REACH);
    const reading = lane?.counter?.points.findLast(([start]) => scale.xOf(start) <= at.x);
    if (loss) return [`${countOf(loss[1], "event")} lost`, "The process could not write so much."];
    if (lane && reading) return [lane.label, [...new Set(reading.slice(1))].map(countText).join(" to ")];
    return mark && this.#describe(mark);
  }

  choose(at: Point): void {
    const mark = this.#markAt(at);
    if (mark && mark.count > 1) this.#zoomTo(mark);
    else if (mark) this.listener.onChoose(mark.seq);
  }

  #marksInView(): Mark[] {
    const scale = this.#scale;
    return this.#lanes.flatMap(({ marks }) =>
      marks.filter((mark) => extentOf(mark, scale)[1] > 0).sort((a, b) => a.start - b.start),
    );
  }

  #select(mark: Mark | undefined): string {
    const lane = this.#lanes.find(({ marks }) => mark && marks.includes(mark));
    if (!mark || !lane) return "Nothing more is in view";
    this.#scroll = clamp(this.#scroll, lane.top + lane.height + RULER_HEIGHT - this.#size.height, lane.top);
    this.listener.onChoose(mark.seq);
    return `${lane.label}: ${this.#describe(mark).join(", ")}`;
  }

  /** Zooms to the longest span in view. */
  showSlowest(): string {
    const spans = this.#marksInView().filter((mark) => mark.isSpan && mark.count === 1 && !mark.remark);
    const [slowest] = spans.sort((a, b) => b.duration - a.duration);
    if (slowest) this.#zoomTo(slowest);
    return this.#select(slowest);
  }

  press(key: string): string | undefined {
    if (key !== "n" && key !== "p") return undefined;
    const marks = this.#marksInView();
    const index = marks.findIndex(({ seq }) => seq === this.chosen);
    return this.#select(marks[index < 0 ? 0 : index + (key === "n" ? 1 : -1)]);
  }
}
