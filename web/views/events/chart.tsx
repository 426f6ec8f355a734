// A bar chart over a session's buckets. Dragging across it, or the arrow keys, choose some of them.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { clamp } from "../../base/format";
import { useStore } from "../../base/store";
import { colour, theme } from "../../base/theme";

const HEIGHT = 104;
/** So that a session's first buckets are not drawn huge. */
const LEAST_BUCKETS = 40;

export interface Series {
  colour: string;
  values: (number | null)[];
  /** It marks buckets, at the chart's full height. */
  isBand?: boolean;
}

interface Props {
  title: string;
  hint: string;
  series: Series[];
  valueText: (value: number) => string;
  timeText: (index: number) => string;
  describe: (index: number) => string;
  /** From the first bucket's start, in buckets. */
  chosen?: [from: number, to: number];
  onBrush: (first: number, last: number) => void;
  onPick: (index: number) => void;
}

function shadeChosen(plot: uPlot, chosen: Props["chosen"]): void {
  if (!chosen) return;
  const { ctx: context, bbox } = plot;
  const [left, right] = chosen.map((at) =>
    clamp(plot.valToPos(at - 0.5, "x", true), bbox.left, bbox.left + bbox.width),
  );
  context.fillStyle = colour("chosen");
  context.fillRect(left as number, bbox.top, Math.max((right as number) - (left as number), 2), bbox.height);
}

function createPlot(place: HTMLElement, props: () => Props, onCursor: (index: number | undefined) => void): uPlot {
  const axis = { stroke: colour("muted"), font: `11px ${colour("sans")}`, ticks: { show: false }, gap: 4 };
  const count = (): number => props().series[0]?.values.length ?? 0;
  const indexAt = (plot: uPlot, x: number): number => clamp(Math.round(plot.posToVal(x, "x")), 0, count() - 1);
  function onSelect(plot: uPlot): void {
    const { left, width } = plot.select;
    if (width > 0 && count() > 0) props().onBrush(indexAt(plot, left), indexAt(plot, left + width));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }
  const options: uPlot.Options = {
    width: place.clientWidth,
    height: HEIGHT,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false, dist: 4 } },
    scales: {
      x: { time: false, range: () => [Math.min(0, count() - LEAST_BUCKETS) - 0.5, count() - 0.5] },
      y: { range: (_plot, _least, most) => [0, most || 1] },
      band: { range: [0, 1] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        space: 100,
        grid: { show: false },
        values: (_, at) => at.map((index) => (count() > 0 ? props().timeText(index) : "")),
      },
      {
        ...axis,
        size: 54,
        space: 24,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, at) => at.map(props().valueText),
      },
    ],
    series: [
      {},
      ...props().series.map((series) => ({
        scale: series.isBand ? "band" : "y",
        fill: colour(series.colour),
        width: 0,
        points: { show: false },
        paths: uPlot.paths.bars?.({ size: [series.isBand ? 1 : 0.8, 24] }),
      })),
    ],
    hooks: {
      drawClear: [(plot) => shadeChosen(plot, props().chosen)],
      setSelect: [onSelect],
      setCursor: [(plot) => onCursor(plot.cursor.idx ?? undefined)],
    },
  };
  const plot = new uPlot(options, [[], ...props().series.map(() => [])], place);
  plot.over.addEventListener("click", () => typeof plot.cursor.idx === "number" && props().onPick(plot.cursor.idx));
  return plot;
}

export function Chart(props: Props): VNode {
  const place = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  const [cursor, setCursor] = useState<number>();
  const values = props.series[0]?.values ?? [];

  useLayoutEffect(() => {
    const element = place.current as HTMLElement;
    const made = createPlot(element, () => latest.current, setCursor);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [useStore(theme)]);
  useLayoutEffect(() => {
    const chart = plot.current;
    chart?.batch(() =>
      chart.setData([values.map((_, index) => index), ...props.series.map((series) => series.values)]),
    );
    // New bars move the old ones, and the keyboard's cursor goes with its own.
    if (cursor !== undefined && place.current?.matches(":focus-visible")) moveCursor(cursor);
  }, [props.series, String(props.chosen), theme.value]);

  function moveCursor(index: number): void {
    plot.current?.setCursor({ left: plot.current.valToPos(index, "x"), top: 10 });
  }

  function onKeyDown(event: KeyboardEvent): void {
    const [bars, now] = [props.series.at(-1)?.values.map(Number) ?? [], cursor ?? values.length];
    const target = { ArrowLeft: now - 1, ArrowRight: now + 1, ArrowUp: bars.indexOf(Math.max(...bars)) }[event.key];
    if (event.key === "Enter" && cursor !== undefined) props.onPick(cursor);
    if (target === undefined || values.length === 0) return;
    event.preventDefault();
    const index = clamp(target, 0, values.length - 1);
    moveCursor(index);
    if (event.shiftKey) {
      const [from, to] = props.chosen ?? [cursor ?? index, (cursor ?? index) + 1];
      props.onBrush(Math.min(Math.round(from), index), Math.max(Math.round(to) - 1, index));
    }
  }

  const reading = cursor !== undefined && cursor < values.length ? props.describe(cursor) : undefined;
  return (
    <figure class="panel chart">
      <figcaption>
        <strong>{props.title}</strong> <span class="muted">{reading ?? props.hint}</span>
      </figcaption>
      <div
        ref={place}
        tabIndex={0}
        role="slider"
        aria-label={`${props.title}: Up goes to the highest bar, Enter picks it, and Shift with an arrow a range`}
        aria-valuenow={cursor ?? 0}
        aria-valuemax={values.length}
        aria-valuetext={reading ?? "no moment"}
        onKeyDown={onKeyDown}
      />
    </figure>
  );
}
