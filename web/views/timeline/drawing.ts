// Drawing the timeline's ruler and lanes.
import type { Timeline } from "../../api/sessions";
import { compactText, durationText } from "../../base/format";
import { colour, HUES, palette } from "../../base/theme";
import { clockText, roundStep, SECOND } from "../../base/time";
import { drawLabel, type Size } from "../../parts/surface";
import { type Counter, EVENT_HEIGHT, LANE_PADDING, type Mark, SPAN_HEIGHT, type Thread } from "./lanes";

export const RULER_HEIGHT = 26;
const LEAST_MARK_WIDTH = 2;
const LEVEL_COLOURS: Record<string, string> = { critical: "bad", error: "bad", warning: "span-bars" };

const spanColour = palette(HUES);

export const colourOf = ({ event, role, level }: Timeline["types"][number]): string =>
  role === "span" ? spanColour(event) : (LEVEL_COLOURS[level] ?? "edge");

/** Turns the reply's times into pixels. */
export interface Scale {
  left: number;
  right: number;
  xOf: (start: number) => number;
}

export function drawRuler(
  context: CanvasRenderingContext2D,
  size: Size,
  left: number,
  from: bigint,
  span: number,
): void {
  const pixels = size.width - left;
  const step = BigInt(Math.max(1, roundStep((span * 150) / pixels)));
  const digits = Math.max(0, Math.ceil(Math.log10(SECOND / Number(step))));
  context.fillStyle = colour("surface");
  context.fillRect(0, 0, size.width, RULER_HEIGHT);
  for (let time = (from / step + 1n) * step; Number(time - from) < span; time += step) {
    const x = Math.round(left + (Number(time - from) / span) * pixels);
    context.fillStyle = colour("edge");
    context.fillRect(x, 6, 1, RULER_HEIGHT - 6);
    context.globalAlpha = 0.25;
    context.fillRect(x, RULER_HEIGHT, 1, size.height);
    context.globalAlpha = 1;
    context.fillStyle = colour("muted");
    context.fillText(clockText(time, digits), x + 5, RULER_HEIGHT / 2);
  }
  context.fillStyle = colour("muted");
  drawLabel(context, `↔ ${durationText(span)}`, { x: 12, y: RULER_HEIGHT / 2 }, left - 12);
  context.fillStyle = colour("line");
  context.fillRect(0, RULER_HEIGHT - 1, size.width, 1);
}

/** Its left edge and width, cut to the drawing; the width is not positive if it is outside. */
export function extentOf({ start, duration }: Mark, { left, right, xOf }: Scale): [x: number, width: number] {
  const [from, to] = [xOf(start), Math.max(xOf(start + duration), xOf(start) + LEAST_MARK_WIDTH)];
  return [Math.max(from, left), Math.min(to, right) - Math.max(from, left)];
}

export const heightOf = (mark: Mark): number => (mark.isSpan ? SPAN_HEIGHT - 1 : EVENT_HEIGHT - 3);

interface Place {
  context: CanvasRenderingContext2D;
  scale: Scale;
  top: number;
  height: number;
}

export function drawMarks(
  { context, scale, top }: Place,
  marks: Mark[],
  types: Timeline["types"],
  chosen?: number,
): void {
  const fills = types.map((type) => colour(colourOf(type)));
  for (const mark of marks) {
    const [x, width] = extentOf(mark, scale);
    if (width <= 0) continue;
    const box = [x, top + mark.top, width > 4 ? width - 1 : width, heightOf(mark)] as const;
    context.fillStyle = fills[mark.type] ?? colour("edge");
    context.globalAlpha = mark.remark ? 0.5 : 1;
    context.fillRect(...box);
    context.globalAlpha = 1;
    if (mark.isSpan && width > 24) {
      const name = types[mark.type]?.event ?? "";
      context.fillStyle = colour("on-hue");
      drawLabel(
        context,
        mark.count > 1 ? `${name} ×${mark.count}` : name,
        { x: x + 4, y: box[1] + box[3] / 2 + 0.5 },
        width - 8,
      );
    }
    if (mark.seq !== chosen) continue;
    context.strokeStyle = colour("text");
    context.lineWidth = 2;
    context.strokeRect(...box);
  }
}

export function drawLosses({ context, scale, top, height }: Place, { losses }: Thread): void {
  context.fillStyle = colour("unnamed");
  for (const [start] of losses)
    if (scale.xOf(start) >= scale.left) context.fillRect(scale.xOf(start) - 1, top, 3, height - 1);
}

/** Each reading holds until the next. A counter only grows, so its floor is its least reading, and a gauge's is 0. */
export function drawCounter({ context, scale, top, height }: Place, { points }: Counter, isGauge: boolean): void {
  const most = points.reduce((most, point) => Math.max(most, point[2]), -Infinity);
  const least = points.reduce((least, point) => Math.min(least, point[1]), isGauge ? 0 : Infinity);
  const room = height - 2 * LANE_PADDING;
  context.fillStyle = colour("hue-4");
  for (const [index, [start, , value]] of points.entries()) {
    const next = points[index + 1];
    const [from, to] = [Math.max(scale.xOf(start), scale.left), next ? scale.xOf(next[0]) : scale.right];
    const bar = 1 + (most > least ? ((value - least) / (most - least)) * (room - 1) : 0);
    if (to > from) context.fillRect(from, top + height - LANE_PADDING - bar, to - from + 0.5, bar);
  }
  context.fillStyle = colour("text");
  if (points.length > 0) context.fillText(`${compactText(least)} to ${compactText(most)}`, scale.left + 4, top + 11);
}
