// A session's threads as lanes. The server merges what is narrower than a pixel, so any number of records will do.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Call, path, request } from "../../api/client";
import { useRepeated } from "../../api/polling";
import { type Process, processLabel } from "../../api/processes";
import type { Session, Timeline } from "../../api/sessions";
import { type Parameters, setParameters, usePlace } from "../../base/place";
import { HUES } from "../../base/theme";
import { clockText, later, MICROSECOND, parseTime, SECOND, timeText } from "../../base/time";
import { CopyCurl } from "../../parts/action";
import { Legend } from "../../parts/fields";
import { Caution, Loading } from "../../parts/states";
import { Surface } from "../../parts/surface";
import { Detail } from "../records/detail";
import { FollowButton, NO_RANGE, type Selection, SelectionBar, WithSelection } from "../records/selection";
import { colourOf } from "./drawing";
import { TimelineScene, type Window } from "./scene";

const LIVE_SPAN = 5 * SECOND;
const EVERY_MS = 500;
/** The URL, and so the request, follows a gesture once it has rested this long. */
const REST_MS = 120;

const rangeOf = ({ from, span }: Window): Parameters => ({ from: timeText(from), to: timeText(later(from, span)) });

/** With no range given: the latest moments of a running session, and the whole of a stopped one. */
function windowOf(session: Session, fromText?: string, toText?: string): Window {
  const to = parseTime(toText) ?? parseTime(session.last_time ?? session.created_at) ?? 0n;
  const whole = session.state === "stopped" && !toText ? parseTime(session.first_time) : undefined;
  const from = parseTime(fromText) ?? whole ?? later(to, -LIVE_SPAN);
  return { from, span: Math.max(Number(to - from), MICROSECOND / 10) };
}

/** Half a window more on each side, so that a drag has something to show. */
function timelineCall({ session, filter }: Selection, { from, span }: Window, pixels: number): Call {
  const range = rangeOf({ from: later(from, -span / 2), span: 2 * span });
  return {
    path: path`v1/sessions/${session.id}/timeline`,
    query: { ...range, filter, width: 2 * Math.round(pixels / 2) },
  };
}

function legendOf(timeline: Timeline | undefined): Map<string, string> {
  const spans = timeline?.types.filter(({ role }) => role === "span").slice(0, HUES) ?? [];
  const named = spans.map((type) => [type.event, colourOf(type)] as const).sort();
  return new Map([
    ...named,
    ["an event", "edge"],
    ["a warning", "span-bars"],
    ["an error", "bad"],
    ["lost", "unnamed"],
  ]);
}

function useScene(): { scene: TimelineScene; isMoving: () => boolean } {
  const [made] = useState(() => {
    let timer: number | undefined;
    function onMove(window: Window): void {
      clearTimeout(timer);
      timer = setTimeout(() => {
        timer = undefined;
        setParameters(rangeOf(window), { replace: true });
      }, REST_MS);
    }
    // Choosing a mark also holds the window still, or the mark would drift away.
    const onChoose = (seq: number): void => setParameters({ seq, ...rangeOf(scene.window) }, { replace: true });
    const scene: TimelineScene = new TimelineScene({ onMove, onChoose });
    return { scene, isMoving: () => timer !== undefined, stop: () => clearTimeout(timer) };
  });
  useEffect(() => made.stop, []);
  return made;
}

function Lanes({ selection }: { selection: Selection }): VNode {
  const { session, filter, processes } = selection;
  const { from, to, seq } = usePlace().parameters;
  const { scene, isMoving } = useScene();
  const [timeline, setTimeline] = useState<Timeline>();
  const following = session.state === "running" && !to;
  useLayoutEffect(() => {
    if (!isMoving()) scene.window = windowOf(session, from, to);
  }, [from, to]);

  const error = useRepeated(
    async (signal) => {
      const [began, window] = [performance.now(), windowOf(session, from, to)];
      const reply = await request<Timeline>(timelineCall(selection, window, 2 * scene.pixels), signal);
      if (!isMoving()) scene.window = window;
      setTimeline(reply);
      const reachesPresent = later(window.from, window.span) >= (parseTime(session.last_time) ?? 0n);
      return session.state === "running" && reachesPresent
        ? Math.max(EVERY_MS, 4 * (performance.now() - began))
        : undefined;
    },
    [filter, from, to],
  );

  function processName(id: string): string {
    const process = [...processes, ...session.processes].find((process) => process.id === id);
    return process ? processLabel(process) : id;
  }
  if (timeline) scene.show(timeline, processName);
  scene.chosen = Number(seq);
  const oldest = session.first_seq > 1 ? parseTime(session.first_time) : undefined;
  const isEmpty = timeline?.threads.length === 0 && timeline.counters.length === 0;

  return (
    <>
      <SelectionBar selection={selection} error={error} />
      <div class="toolbar">
        {session.state === "running" ? (
          <FollowButton
            following={following}
            onClick={() => setParameters(following ? rangeOf(scene.window) : { ...NO_RANGE, seq: undefined })}
          />
        ) : (
          <button type="button" onClick={() => setParameters(NO_RANGE)}>
            Show all
          </button>
        )}
        <button type="button" onClick={() => scene.showSlowest()}>
          Go to the slowest span
        </button>
        {!timeline && !error && <Loading />}
        {isEmpty && <span class="muted">Nothing happened in this window.</span>}
        {oldest !== undefined && windowOf(session, from, to).from < oldest && (
          <Caution>What came before {clockText(oldest, 3)} has been overwritten.</Caution>
        )}
        <span class="pushed">
          <CopyCurl call={timelineCall(selection, scene.window, scene.pixels)} of="Read this timeline" />
        </span>
      </div>
      <div class="split">
        <div class="panel fill">
          <Legend swatches={legendOf(timeline)} />
          <Surface scene={scene} label="Timeline" keys="W, A, S and D do the same; N and P step through the marks." />
        </div>
        {Number(seq) > 0 && <Detail selection={selection} seq={Number(seq)} />}
      </div>
    </>
  );
}

export function TimelineView({ processes }: { processes: Process[] }): VNode {
  return <WithSelection processes={processes} Body={Lanes} />;
}
