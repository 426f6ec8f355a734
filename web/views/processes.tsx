// The live list of processes, and how to connect one.
import { Fragment, type VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { path } from "../api/client";
import { useSource } from "../api/live";
import { useResource } from "../api/polling";
import type { Process } from "../api/processes";
import { compactText, countText, shareText, sizeText } from "../base/format";
import { link, setParameters, usePlace } from "../base/place";
import { matcherFor } from "../base/search";
import { momentText } from "../base/time";
import { Action, CopyCurl } from "../parts/action";
import { Bar, Search } from "../parts/fields";
import { Badge, Caution, Empty, Refusal } from "../parts/states";

const RATE_HISTORY = 40;
const LEAST_RATE_SECONDS = 0.5;
const MOST_ROWS = 200;
const STATE_ORDER = { suspended: 0, running: 1, exited: 2 };

interface Meter {
  events: number;
  at: number;
  rates: number[];
}

/** Each process's recent events a second, from the growth of its count. */
function useMeters(processes: Process[]): Map<string, Meter> {
  const [kept] = useState({ meters: new Map<string, Meter>() });
  return useMemo(() => {
    const at = performance.now();
    function advance({ id, events }: Process): Meter {
      const before = kept.meters.get(id);
      if (!before) return { events: Number(events), at, rates: [] };
      const seconds = (at - before.at) / 1000;
      if (seconds < LEAST_RATE_SECONDS) return before;
      const rates = [...before.rates, (Number(events) - before.events) / seconds].slice(-RATE_HISTORY);
      return { events: Number(events), at, rates };
    }
    kept.meters = new Map(processes.map((process) => [process.id, advance(process)]));
    return kept.meters;
  }, [processes]);
}

function Rate({ rates }: { rates: number[] }): VNode {
  const [now, most] = [rates.at(-1), Math.max(...rates, 1)];
  const points = rates.map((rate, index) => `${index},${19 - (18 * rate) / most}`);
  return (
    <span class="rate">
      <svg viewBox={`0 0 ${Math.max(rates.length - 1, 1)} 20`} preserveAspectRatio="none" aria-hidden="true">
        <polyline points={points.join(" ")} />
      </svg>
      <span>{now === undefined ? "…" : compactText(Math.round(now))}</span>
    </span>
  );
}

function ProcessRow({ process, rates }: { process: Process; rates: number[] }): VNode {
  const { id, state, buffer_bytes, buffer_peak_bytes } = process;
  const live = state !== "exited";
  const to = (view: string): string => link(view, { process: id });
  return (
    <tr>
      <th scope="row" class="name">
        <a href={to("events")}>{process.name}</a>
        <small>
          pid {process.pid} · {live ? "since" : "exited"} {momentText(process.exited_at ?? process.connected_at)}
        </small>
      </th>
      <td data-label="Runtime">{process.runtime}</td>
      <td data-label="State">
        <Badge tone={state} />
      </td>
      <td data-label="Events a second" class="number">
        {live ? <Rate rates={rates} /> : "–"}
      </td>
      <td data-label="Lost" class={Number(process.lost) > 0 ? "number alarming" : "number"}>
        {countText(process.lost)}
      </td>
      <td data-label="Buffer use">
        {live && buffer_bytes > 0 ? (
          <Bar share={buffer_peak_bytes / buffer_bytes}>
            {shareText(buffer_peak_bytes / buffer_bytes)} of {sizeText(buffer_bytes)}
          </Bar>
        ) : (
          "–"
        )}
      </td>
      <td data-label="Code ranges" class="number">
        {process.code_ranges > 0 ? <a href={to("code")}>{countText(process.code_ranges)}</a> : "0"}
      </td>
      <td class="actions">
        {state === "suspended" ? (
          <Action label="Resume" primary call={{ method: "POST", path: path`v1/processes/${id}/resume` }} />
        ) : (
          <>
            <a href={to("events")}>Events</a>
            <a href={to("timeline")}>Timeline</a>
            {live && <a href={to("profile")}>Profile</a>}
          </>
        )}
      </td>
    </tr>
  );
}

function ProcessTable({ processes, meters }: { processes: Process[]; meters: Map<string, Meter> }): VNode {
  return (
    <table class="cards" aria-label="Processes">
      <thead>
        <tr>
          <th>Process</th>
          <th>Runtime</th>
          <th>State</th>
          <th class="number">Events a second</th>
          <th class="number">Lost</th>
          <th title="The most that was in use in the last few seconds">Buffer use</th>
          <th class="number">Code ranges</th>
          <th class="actions">Open</th>
        </tr>
      </thead>
      <tbody>
        {processes.map((process) => (
          <Fragment key={process.id}>
            <ProcessRow process={process} rates={meters.get(process.id)?.rates ?? []} />
            {(process.error || process.warnings.length > 0) && (
              <tr class="remarks">
                <td colSpan={8}>
                  {process.error && <p class="failure">Cut off: {process.error}</p>}
                  {process.warnings.map((warning) => (
                    <Caution key={warning}>{warning}</Caution>
                  ))}
                </td>
              </tr>
            )}
          </Fragment>
        ))}
      </tbody>
    </table>
  );
}

function HowToConnect(): VNode {
  const socket = useResource<{ socket: string }>({ path: "v1/server" }).data?.socket;
  const ways = [
    ["Run any program, unchanged", "ringside run -- java App.java"],
    ["Adopt one that runs already", "ringside attach PID"],
    ["Try two samples", "ringside demo"],
  ];
  return (
    <Empty title="No process has connected">
      <dl class="ways">
        {ways.map(([way, command]) => (
          <div key={way}>
            <dt>{way}</dt>
            <dd>
              <code>{command}</code>
            </dd>
          </div>
        ))}
      </dl>
      <p>
        A program that calls <code>ringside_start</code> appears by itself. If it runs as another user or in a
        container, give it <code>RINGSIDE_SOCKET={socket ?? "…"}</code>
      </p>
    </Empty>
  );
}

export function ProcessesView({ processes }: { processes: Process[] }): VNode {
  const { search = "" } = usePlace().parameters;
  const meters = useMeters(processes);
  // Events are written only while a session takes them, so without this one every rate would be 0.
  const live = useSource(undefined);
  if (processes.length === 0) return <HowToConnect />;
  const matcher = matcherFor(search);
  const found = processes
    .filter(({ name, pid, runtime }) => matcher.test(`${name} ${pid} ${runtime}`))
    .sort((a, b) => STATE_ORDER[a.state] - STATE_ORDER[b.state]);
  return (
    <>
      <div class="toolbar">
        <Search
          label="Find a process"
          value={search}
          onChange={(search) => setParameters({ search }, { replace: true })}
        />
        <CopyCurl call={{ path: "v1/processes" }} of="List the processes" />
      </div>
      <Refusal error={live.error} />
      {found.length > MOST_ROWS && (
        <Caution>
          These are the first {MOST_ROWS} of {countText(found.length)}; search for the others.
        </Caution>
      )}
      {found.length === 0 ? (
        <Empty title="No process matches" />
      ) : (
        <div class="panel">
          <ProcessTable processes={found.slice(0, MOST_ROWS)} meters={meters} />
        </div>
      )}
    </>
  );
}
