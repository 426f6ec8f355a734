// What a JIT's instrumented code has learned so far.
import type { VNode } from "preact";
import { path } from "../api/client";
import { useResource } from "../api/polling";
import type { Integer, Process } from "../api/processes";
import { compactText, countOf, countText } from "../base/format";
import { link, setParameters, usePlace } from "../base/place";
import { matcherFor } from "../base/search";
import { CopyCurl } from "../parts/action";
import { Bar, Facts, Search } from "../parts/fields";
import { NoProcess, ProcessChoice, useChosenProcess } from "../parts/process-choice";
import { Badge, Caution, Empty, Loaded } from "../parts/states";

const EVERY_MS = 1000;
const MOST_METHODS = 200;
const MOST_COUNTERS = 200;

interface Counter {
  site: number;
  target?: number;
  count: Integer;
}

interface Histogram {
  site: number;
  kind: string;
  flags: string[];
  count: Integer | null;
  likely: { handle: string | null; name: string | null; value?: Integer; likelihood: number }[];
}

interface Method {
  id: Integer;
  name: string;
  calls: Integer | null;
  weight: Integer;
  blocks: Counter[];
  edges: Counter[];
  histograms: Histogram[];
}

interface Pgo {
  methods: Method[];
  total_methods: Integer;
  refused: Integer;
  error: string | null;
}

function Rest({ of: { length } }: { of: unknown[] }): VNode | null {
  return length > MOST_COUNTERS ? <p class="muted">And {countText(length - MOST_COUNTERS)} more.</p> : null;
}

function Counters({ title, counters }: { title: string; counters: Counter[] }): VNode | null {
  if (counters.length === 0) return null;
  const most = counters.reduce((most, { count }) => Math.max(most, Number(count)), 1);
  return (
    <section class="stack tight">
      <h3>{title}</h3>
      <ol class="amounts">
        {counters.slice(0, MOST_COUNTERS).map(({ site, target, count }, index) => (
          <li key={index}>
            <code>{target === undefined ? site : `${site} → ${target}`}</code>
            <Bar share={Number(count) / most}>{countText(count)}</Bar>
          </li>
        ))}
      </ol>
      <Rest of={counters} />
    </section>
  );
}

const HISTOGRAM_TITLES: Record<string, string> = {
  type: "Likely classes",
  method: "Likely methods",
  value: "Likely values",
};

function Likely({ histogram: { site, kind, flags, count, likely } }: { histogram: Histogram }): VNode {
  return (
    <section class="stack tight">
      <h3>
        {HISTOGRAM_TITLES[kind] ?? kind} at site {site}
        {count !== null && ` · ${countOf(count, "time")}`}{" "}
        {flags.map((flag) => (
          <Badge key={flag} tone="plain">
            {flag}
          </Badge>
        ))}
      </h3>
      <ol class="amounts">
        {likely.map(({ name, value, handle, likelihood }, index) => (
          <li key={index}>
            <code>{name ?? value ?? handle ?? "unknown"}</code>
            <Bar share={likelihood / 100}>{likelihood}%</Bar>
          </li>
        ))}
      </ol>
      {likely.length === 0 && <p class="muted">Not reached yet.</p>}
    </section>
  );
}

function MethodDetails({ method, process }: { method: Method; process: string }): VNode {
  return (
    <section class="panel side grows" aria-label="Method">
      <div class="heading">
        <h2 class="mono">{method.name}</h2>
        <a href={link("code", { process, search: method.name })}>Find its code</a>
      </div>
      <Facts
        across
        facts={[
          ["Calls", method.calls !== null && countText(method.calls)],
          ["All counts", countText(method.weight)],
          ["Method id", method.id],
        ]}
      />
      {method.histograms.slice(0, MOST_COUNTERS).map((histogram, index) => (
        <Likely key={index} histogram={histogram} />
      ))}
      <Rest of={method.histograms} />
      <Counters title="Blocks, by site" counters={method.blocks} />
      <Counters title="Edges" counters={method.edges} />
    </section>
  );
}

function Methods({ pgo, process }: { pgo: Pgo; process: string }): VNode {
  const { method: id, search = "" } = usePlace().parameters;
  const matcher = matcherFor(search);
  const methods = pgo.methods.filter(({ name }) => matcher.test(name));
  const chosen = methods.find((method) => String(method.id) === id) ?? methods[0];
  const hottest = Math.max(Number(pgo.methods[0]?.weight), 1);
  if (!chosen) return <Empty title={`None of the ${pgo.methods.length} hottest methods matches`} />;
  return (
    <div class="split">
      <section class="panel side wide flush" aria-label="Hot methods">
        <table class="functions">
          <thead>
            <tr>
              <th>Method</th>
              <th class="number">Calls</th>
              <th class="number">All counts</th>
            </tr>
          </thead>
          <tbody>
            {methods.map((method, index) => (
              <tr key={index} class={method === chosen ? "chosen" : undefined}>
                <th scope="row" class="name">
                  <button type="button" class="plain mono" onClick={() => setParameters({ method: method.id })}>
                    {method.name}
                  </button>
                </th>
                <td class="number">{method.calls === null ? "–" : compactText(Number(method.calls))}</td>
                <td class="number">
                  <Bar share={Number(method.weight) / hottest}>{compactText(Number(method.weight))}</Bar>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
        {Number(pgo.total_methods) > pgo.methods.length && (
          <p class="muted footnote">
            The {pgo.methods.length} hottest of {countText(pgo.total_methods)}.
          </p>
        )}
      </section>
      <MethodDetails method={chosen} process={process} />
    </div>
  );
}

function NoCounters(): VNode {
  return (
    <Empty title="No counters">
      <p>
        This process has allocated no PGO counters. A JIT gets them from <code>ringside_pgo_allocate</code>, as the
        example in <code>ringside demo</code> does.
      </p>
    </Empty>
  );
}

export function PgoView({ processes }: { processes: Process[] }): VNode {
  const { search = "" } = usePlace().parameters;
  const process = useChosenProcess(processes);
  const call = { path: path`v1/processes/${process?.id ?? ""}/pgo`, query: { limit: MOST_METHODS } };
  const pgo = useResource<Pgo>(process && call, process?.state === "exited" ? undefined : EVERY_MS);
  if (!process) return <NoProcess processes={processes} />;
  const { error: fault, refused = 0 } = pgo.data ?? {};
  return (
    <>
      <div class="toolbar">
        <ProcessChoice processes={processes} />
        <Search
          label="Find a method"
          value={search}
          onChange={(search) => setParameters({ search }, { replace: true })}
        />
        <CopyCurl call={call} of="Read the counters" />
      </div>
      {fault && <Caution>Methods may be missing: {fault}</Caution>}
      {Number(refused) > 0 && <Caution>{countText(refused)} methods and names found no room in the process.</Caution>}
      <Loaded of={pgo}>
        {(pgo) => (pgo.methods.length > 0 ? <Methods pgo={pgo} process={process.id} /> : <NoCounters />)}
      </Loaded>
    </>
  );
}
