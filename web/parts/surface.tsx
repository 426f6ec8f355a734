// A canvas that is panned and zoomed by mouse, touch and keyboard. The timeline, code map and flame graph stand on it.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useStore } from "../base/store";
import { colour, theme } from "../base/theme";
import { IconButton } from "./icon";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** What is shown. It is redrawn after each of these calls, and whenever the Surface's parent is. */
export interface Scene {
  draw(context: CanvasRenderingContext2D, size: Size): void;
  /** The content follows the pointer by so many pixels. */
  pan(by: Point): void;
  /** A factor over 1 shows more detail. */
  zoom(factor: number, around: Point): void;
  /** A title and further lines about what is there. */
  describe(at: Point): string[] | undefined;
  choose(at: Point): void;
  /** Returns what to announce if it took the key. */
  press(key: string): string | undefined;
}

const KEY_PAN = 80;
const KEY_ZOOM = 1.5;
const CLICK_SLACK = 4;
const PAN_KEYS: Record<string, Point> = {
  a: { x: KEY_PAN, y: 0 },
  d: { x: -KEY_PAN, y: 0 },
  ArrowLeft: { x: KEY_PAN, y: 0 },
  ArrowRight: { x: -KEY_PAN, y: 0 },
  ArrowUp: { x: 0, y: KEY_PAN },
  ArrowDown: { x: 0, y: -KEY_PAN },
  PageUp: { x: 0, y: 5 * KEY_PAN },
  PageDown: { x: 0, y: -5 * KEY_PAN },
};
const ZOOM_KEYS: Record<string, number> = {
  w: KEY_ZOOM,
  "+": KEY_ZOOM,
  "=": KEY_ZOOM,
  s: 1 / KEY_ZOOM,
  "-": 1 / KEY_ZOOM,
};

let characterWidth = 0;

function paint(canvas: HTMLCanvasElement, scene: Scene): void {
  const { clientWidth: width, clientHeight: height } = canvas;
  const context = canvas.getContext("2d", { alpha: false });
  if (!context || width === 0 || height === 0) return;
  const [columns, rows] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.fillStyle = colour("surface");
  context.fillRect(0, 0, width, height);
  context.font = `11px ${colour("mono")}`;
  context.textBaseline = "middle";
  characterWidth ||= context.measureText("0").width;
  scene.draw(context, { width, height });
}

/** Draws as much of the text as fits, in the current fill. The font is monospaced, so nothing need be measured. */
export function drawLabel(context: CanvasRenderingContext2D, text: string, at: Point, width: number): void {
  const room = Math.floor(width / characterWidth);
  if (text.length <= room) context.fillText(text, at.x, at.y);
  else if (room >= 3) context.fillText(`${text.slice(0, room - 1)}…`, at.x, at.y);
}

const pointOf = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });
const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

/** One pointer drags, two pinch, and one that barely moves clicks. */
class Gesture {
  readonly #pointers = new Map<number, Point>();
  #travelled = 0;

  begin(event: PointerEvent): void {
    if (this.#pointers.size === 0) this.#travelled = 0;
    this.#pointers.set(event.pointerId, pointOf(event));
  }

  /** False if the pointer only hovers. */
  move(event: PointerEvent, scene: Scene): boolean {
    const [before, now] = [this.#pointers.get(event.pointerId), pointOf(event)];
    if (!before) return false;
    this.#pointers.set(event.pointerId, now);
    this.#travelled += distance(before, now);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) scene.zoom(distance(now, other) / Math.max(distance(before, other), 1), other);
    else if (this.#travelled > CLICK_SLACK) scene.pan({ x: now.x - before.x, y: now.y - before.y });
    return true;
  }

  /** True for a click. */
  end(event: PointerEvent): boolean {
    return this.#pointers.delete(event.pointerId) && this.#travelled <= CLICK_SLACK;
  }
}

function Tooltip({ at, lines, size }: { at: Point; lines: string[]; size: Size }): VNode {
  const across = at.x > size.width / 2 ? { right: `${size.width - at.x + 12}px` } : { left: `${at.x + 12}px` };
  const down = at.y > size.height / 2 ? { bottom: `${size.height - at.y + 12}px` } : { top: `${at.y + 16}px` };
  return (
    <div class="tooltip" role="tooltip" style={{ ...across, ...down }}>
      <strong>{lines[0]}</strong>
      {lines.slice(1).join("\n")}
    </div>
  );
}

export function Surface({ scene, label, keys }: { scene: Scene; label: string; keys: string }): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [gesture] = useState(() => new Gesture());
  const [hover, setHover] = useState<Point>();
  const [announcement, setAnnouncement] = useState("");
  const frame = useRef({ scene, request: 0 });
  frame.current.scene = scene;
  useStore(theme);

  function redraw(): void {
    frame.current.request ||= requestAnimationFrame(() => {
      frame.current.request = 0;
      if (canvas.current) paint(canvas.current, frame.current.scene);
    });
  }
  useLayoutEffect(redraw);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(redraw);
    if (canvas.current) observer.observe(canvas.current);
    return () => observer.disconnect();
  }, []);

  const size = (): Size => ({ width: canvas.current?.clientWidth ?? 0, height: canvas.current?.clientHeight ?? 0 });

  function zoomCentre(factor: number): void {
    scene.zoom(factor, hover ?? { x: size().width / 2, y: size().height / 2 });
    redraw();
  }

  function onWheel(event: WheelEvent): void {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
    const [x, y] = [event.deltaX * unit, event.deltaY * unit];
    if (event.shiftKey) scene.pan({ x: 0, y: -(y || x) });
    else if (Math.abs(x) > Math.abs(y)) scene.pan({ x: -x, y: 0 });
    else scene.zoom(Math.exp(-y / (event.ctrlKey ? 100 : 300)), pointOf(event));
    redraw();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [said, by, factor] = [scene.press(event.key), PAN_KEYS[event.key], ZOOM_KEYS[event.key]];
    if (said !== undefined) setAnnouncement(said);
    else if (by) scene.pan(by);
    else if (factor) zoomCentre(factor);
    else return;
    event.preventDefault();
    redraw();
  }

  function onPointerDown(event: PointerEvent): void {
    if (event.button !== 0) return;
    canvas.current?.setPointerCapture(event.pointerId);
    gesture.begin(event);
  }

  function onPointerMove(event: PointerEvent): void {
    setHover(gesture.move(event, scene) ? undefined : pointOf(event));
    redraw();
  }

  function onPointerUp(event: PointerEvent): void {
    if (gesture.end(event)) scene.choose(pointOf(event));
    redraw();
  }

  const lines = hover && scene.describe(hover);
  return (
    <div class="surface">
      <div class="stage">
        {/* biome-ignore lint/a11y/noInteractiveElementToNoninteractiveRole: it takes its own keys, as that role says */}
        <canvas
          ref={canvas}
          tabIndex={0}
          role="application"
          aria-label={label}
          aria-describedby="surface-keys"
          onWheel={onWheel}
          onKeyDown={onKeyDown}
          onPointerDown={onPointerDown}
          onPointerMove={onPointerMove}
          onPointerUp={onPointerUp}
          onPointerCancel={(event) => gesture.end(event)}
          onPointerLeave={() => setHover(undefined)}
        />
        {hover && lines && <Tooltip at={hover} lines={lines} size={size()} />}
      </div>
      <footer>
        <p id="surface-keys">Drag to pan; scroll, or + and −, to zoom. {keys}</p>
        <span class="unseen" aria-live="polite">
          {announcement}
        </span>
        <IconButton name="minus" label="Zoom out" onClick={() => zoomCentre(1 / 2)} />
        <IconButton name="plus" label="Zoom in" onClick={() => zoomCentre(2)} />
      </footer>
    </div>
  );
}
