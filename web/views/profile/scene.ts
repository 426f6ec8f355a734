// The flame graph, with its root at the top. Only what is at least a pixel wide is visited.
import { clamp, durationText, shareText } from "../../base/format";
import { firstIndex } from "../../base/search";
import { colour } from "../../base/theme";
import { drawLabel, type Point, type Scene, type Size } from "../../parts/surface";
import { baseName, type CallNode, type CallTree, type Found, type Routine } from "./tree";

const ROW_HEIGHT = 20;
const MARGIN = 10;
const LEAST_WIDTH = 1;
const LEAST_SPAN = 1e-7;
const DIMMED = 0.22;
/** A change of this much of the whole, or more, gets the strongest colour. */
const STRONGEST_CHANGE = 0.1;

export const KIND_LEGEND = [
  ["generated", "hue-1"],
  ["stub or helper", "hue-6"],
  ["native", "hue-0"],
  ["no name", "block"],
] as const;
export const CHANGE_LEGEND = [
  ["a greater share than in the baseline", "grew"],
  ["a smaller share", "shrank"],
] as const;

export function kindColour({ frame }: Routine): string {
  if (frame.name === null || frame.kind === null || frame.kind === "root") return "block";
  return frame.kind === "native" ? "hue-0" : ["stub", "helper", "block"].includes(frame.kind) ? "hue-6" : "hue-1";
}

export const changeText = (change: number): string => `${change < 0 ? "−" : "+"}${(100 * Math.abs(change)).toFixed(1)}`;

export class FlameScene implements Scene {
  found: Found | undefined;
  #tree: CallTree | undefined;
  #focus: CallNode | undefined;
  #size: Size = { width: 1, height: 1 };
  #from = 0;
  #span = 1;
  #scroll = 0;

  /** The focus stays on the same path of calls, as far as the new tree has it. */
  show(tree: CallTree): void {
    if (tree === this.#tree) return;
    const names: string[] = [];
    for (let node = this.#focus; node?.parent; node = node.parent) names.unshift(node.routine.name);
    let node = tree.root;
    for (const name of names) node = node.children.find((child) => child.routine.name === name) ?? node;
    this.#tree = tree;
    if (this.#focus) this.#focusOn(node);
  }

  reset(): void {
    [this.#focus, this.#from, this.#span, this.#scroll] = [undefined, 0, 1, 0];
  }

  #focusOn(node: CallNode): void {
    [this.#focus, this.#from, this.#span] = [node, node.start, Math.max(node.total, LEAST_SPAN)];
    const bottom = (node.depth + 3) * ROW_HEIGHT;
    this.#scroll = clamp(this.#scroll, bottom - this.#size.height, node.depth * ROW_HEIGHT);
  }

  get #scale(): number {
    return (this.#size.width - 2 * MARGIN) / this.#span;
  }

  #drawNode(context: CanvasRenderingContext2D, node: CallNode, top: number): void {
    const left = MARGIN + Math.max(node.start - this.#from, 0) * this.#scale;
    const width = MARGIN + Math.min(node.start + node.total - this.#from, this.#span) * this.#scale - left;
    const box = [left, top, width > 3 ? width - 1 : width, ROW_HEIGHT - 1] as const;
    const dimmed = this.found && !this.found.routines.has(node.routine);
    context.globalAlpha = dimmed ? DIMMED : 1;
    context.fillStyle = colour(this.#tree?.compared ? "block" : kindColour(node.routine));
    context.fillRect(...box);
    if (this.#tree?.compared) {
      const change = node.total - node.baseTotal;
      context.globalAlpha *= Math.sqrt(Math.min(Math.abs(change) / STRONGEST_CHANGE, 1));
      context.fillStyle = colour(change > 0 ? "grew" : "shrank");
      context.fillRect(...box);
    }
    context.globalAlpha = 1;
    if (width > 24) {
      context.fillStyle = colour(dimmed ? "muted" : "on-hue");
      drawLabel(context, node.routine.name, { x: left + 4, y: top + ROW_HEIGHT / 2 }, width - 8);
    }
    if (node !== this.#focus) return;
    context.strokeStyle = colour("text");
    context.lineWidth = 1.5;
    context.strokeRect(...box);
  }

  draw(context: CanvasRenderingContext2D, size: Size): void {
    if (!this.#tree) return;
    this.#size = size;
    this.#scroll = clamp(this.#scroll, 0, (this.#tree.depth + 1) * ROW_HEIGHT + 2 * MARGIN - size.height);
    const [least, to] = [LEAST_WIDTH / this.#scale, this.#from + this.#span * (1 - 1e-9)];
    const waiting = [this.#tree.root];
    for (let node = waiting.pop(); node; node = waiting.pop()) {
      const top = MARGIN + node.depth * ROW_HEIGHT - this.#scroll;
      if (top > -ROW_HEIGHT) this.#drawNode(context, node, top);
      if (top + ROW_HEIGHT > size.height) continue;
      // Of callees too thin to draw, one in each pixel stands for the rest, so that a crowd of them is not blank.
      let covered = this.#from + this.#span * 1e-9;
      for (const child of node.children) {
        if (child.start >= to) break;
        if (child.start + child.total <= covered) continue;
        if (child.total >= least) waiting.push(child);
        else this.#drawNode(context, { ...child, total: least }, top + ROW_HEIGHT);
        covered = child.start + (child.total >= least ? child.total : 2 * least);
      }
    }
  }

  pan(by: Point): void {
    this.#from = clamp(this.#from - by.x / this.#scale, 0, 1 - this.#span);
    this.#scroll -= by.y;
  }

  zoom(factor: number, around: Point): void {
    const anchor = this.#from + (around.x - MARGIN) / this.#scale;
    this.#span = clamp(this.#span / factor, LEAST_SPAN, 1);
    this.#from = clamp(anchor - (around.x - MARGIN) / this.#scale, 0, 1 - this.#span);
    this.#focus = undefined;
  }

  #nodeAt({ x, y }: Point): CallNode | undefined {
    const [place, depth] = [this.#from + (x - MARGIN) / this.#scale, (y + this.#scroll - MARGIN) / ROW_HEIGHT];
    let node = depth >= 0 ? this.#tree?.root : undefined;
    while (node && node.depth < Math.floor(depth)) {
      const { children } = node;
      node = children[firstIndex(children.length, (index) => (children[index] as CallNode).start > place) - 1];
      if (node && place >= node.start + node.total) return undefined;
    }
    return node;
  }

  #describe({ routine: { name, frame }, total, baseTotal }: CallNode): string[] {
    const lines = [name, `${shareText(total)} · ${durationText(total * (this.#tree?.weightNs ?? 0))}`];
    if (this.#tree?.compared) lines.push(`${changeText(total - baseTotal)} points, from ${shareText(baseTotal)}`);
    if (frame.kind !== "root")
      lines.push([frame.kind, frame.module && baseName(frame.module)].filter(Boolean).join(" · "));
    return frame.file ? [...lines, frame.file] : lines;
  }

  describe(at: Point): string[] | undefined {
    const node = this.#nodeAt(at);
    return node && this.#describe(node);
  }

  choose(at: Point): void {
    const node = this.#nodeAt(at);
    if (node) this.#focusOn(node);
  }

  press(key: string): string | undefined {
    const node = this.#focus ?? this.#tree?.root;
    const siblings = node?.parent?.children ?? [];
    if (!node) return undefined;
    const steps: Record<string, CallNode | undefined> = {
      ArrowUp: node.parent,
      ArrowDown: node.children.toSorted((a, b) => b.total - a.total)[0],
      ArrowLeft: siblings[siblings.indexOf(node) - 1],
      ArrowRight: siblings[siblings.indexOf(node) + 1],
      Escape: this.#tree?.root,
    };
    if (!Object.hasOwn(steps, key)) return undefined;
    this.#focusOn(steps[key] ?? node);
    return this.#describe(steps[key] ?? node).join(", ");
  }
}
