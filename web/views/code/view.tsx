// The code map of one process.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { path } from "../../api/client";
import type { Resolved } from "../../api/code";
import { type Resource, useResource } from "../../api/polling";
import type { Process } from "../../api/processes";
import { addressText, countOf, countText, sizeText } from "../../base/format";
import { setParameters, usePlace } from "../../base/place";
import { clockText, later, momentText, parseTime, timeOf, timeText } from "../../base/time";
import { useWork } from "../../base/work";
import { CopyCurl } from "../../parts/action";
import { Facts, Legend, Search } from "../../parts/fields";
import { NoProcess, ProcessChoice, useChosenProcess } from "../../parts/process-choice";
import { Empty, Loaded, Loading, Refusal } from "../../parts/states";
import { Surface } from "../../parts/surface";
import { findNames, type Matches, useCodeMap } from "./loading";
import { type CodeMap, styleLabel } from "./map";
import { addressesIn, CodeDoubts, Resolver, resolveCall } from "./resolver";
import { CodeScene } from "./scene";

const SLIDER_STEPS = 1000;

function TimeSlider({ process, at }: { process: Process; at?: string }): VNode {
  const first = timeOf(process.connected_at);
  const last = parseTime(process.exited_at) ?? BigInt(Date.now()) * 1_000_000n;
  const [span, time] = [Math.max(Number(last - first), 1), parseTime(at)];
  const label = time === undefined ? (process.exited_at ? "At exit" : "Now") : clockText(time, 3);
  function onInput(step: number): void {
    const at = step === SLIDER_STEPS ? undefined : timeText(later(first, (span * step) / SLIDER_STEPS));
    setParameters({ at }, { replace: true });
  }
  return (
    <label class="field slider">
      <span>Time</span>
      <input
        type="range"
        max={SLIDER_STEPS}
        value={time === undefined ? SLIDER_STEPS : Math.round((Number(time - first) / span) * SLIDER_STEPS)}
        aria-valuetext={label}
        onInput={(event) => onInput(event.currentTarget.valueAsNumber)}
      />
      <span class="mono">{label}</span>
    </label>
  );
}

function Chosen({ address, resolved }: { address: string; resolved: Resource<Resolved> }): VNode {
  return (
    <Loaded of={resolved}>
      {({ symbols: [symbol], ...doubts }) => (
        <section class="stack" aria-label="Chosen code">
          <h2 class="mono">{symbol ? (symbol.name ?? "No symbol") : `No code is known at ${address}`}</h2>
          <CodeDoubts doubts={doubts} />
          {symbol && (
            <Facts
              facts={[
                ["Kind", styleLabel(symbol)],
                ["Address", `${symbol.start} + ${addressText(BigInt(symbol.offset))}`],
                ["Size", sizeText(symbol.size)],
                ["Heap", symbol.heap],
                ["Module", symbol.module],
                ["Source", symbol.file && `${symbol.file}:${symbol.line ?? "?"}`],
                ["Loaded", symbol.loaded_at && momentText(symbol.loaded_at)],
                ["Unloaded", symbol.unloaded_at && momentText(symbol.unloaded_at)],
              ]}
            />
          )}
        </section>
      )}
    </Loaded>
  );
}

function Found({ matches }: { matches: Matches }): VNode {
  const { count, first } = matches;
  return (
    <section class="stack" aria-label="Ranges found">
      <h2>{countOf(count, "range")} found</h2>
      <ol class="results">
        {first.map(({ ranges, index }) => (
          <li key={`${ranges.addresses[index]} ${ranges.styles[index]}`}>
            <button type="button" onClick={() => setParameters({ address: ranges.addresses[index] })}>
              {ranges.names[index]}
            </button>
          </li>
        ))}
      </ol>
      {count > first.length && <p class="muted">These are the first {first.length}. The map marks all.</p>}
    </section>
  );
}

function Drawing({ map, scene }: { map: CodeMap; scene: CodeScene }): VNode {
  if (!map.heaps.some((heap) => heap.bytes > 0)) {
    return (
      <Empty title="No generated code">
        <p>
          The process has reported none at this time. Start a JVM, Node, LuaJIT or .NET with <code>ringside run</code>{" "}
          to see its code. Native addresses resolve all the same.
        </p>
      </Empty>
    );
  }
  const swatches = map.styles.map(({ label, colour }) => [label, colour] as const).sort();
  return (
    <div class="panel fill">
      <Legend swatches={[...swatches, ["unnamed", "unnamed"]]} />
      <Surface scene={scene} label="Code map" keys="← and → step through the ranges." />
    </div>
  );
}

function ProcessCode({ process, processes }: { process: Process; processes: Process[] }): VNode {
  const { at, search = "", address: clicked } = usePlace().parameters;
  const { data: map, error, loaded } = useCodeMap(process, at);
  const [scene] = useState(
    () => new CodeScene((address) => setParameters({ address: addressText(address) }, { replace: true })),
  );
  const [typed] = /^\s*0x\w+\s*$/i.test(search) ? addressesIn(search) : [];
  const address = clicked ?? typed;
  const resolved = useResource<Resolved>(address ? resolveCall(process.id, at, [address]) : undefined);
  const matches = useWork(() => findNames(map, typed ? "" : search), [map, search]);

  const symbol = resolved.data?.symbols[0];
  Object.assign(scene, { map, matches });
  if (resolved.data || !address) scene.selected = symbol ? map?.find(symbol.start, symbol.kind) : undefined;
  const [, redraw] = useState({});
  useEffect(() => {
    if (scene.selected) scene.reveal(scene.selected);
    redraw({});
  }, [symbol?.start, symbol?.kind, map === undefined]);

  return (
    <>
      <div class="toolbar">
        <ProcessChoice processes={processes} />
        <Search
          label="Find a name or 0x address"
          value={search}
          onChange={(search) => setParameters({ search, address: undefined }, { replace: true })}
        />
        <TimeSlider process={process} at={at} />
        <CopyCurl call={{ path: path`v1/processes/${process.id}/symbols`, query: { at } }} of="List the code" />
      </div>
      <Refusal error={error} />
      <CodeDoubts doubts={map?.doubts} />
      <div class="split">
        <div class="primary-pane">
          {loaded !== undefined && (!map || at) && <Loading>Read {countText(loaded)} ranges…</Loading>}
          {map ? <Drawing map={map} scene={scene} /> : loaded === undefined && !error && <Loading />}
        </div>
        <aside class="panel side" aria-label="Details">
          {address && <Chosen address={address} resolved={resolved} />}
          {matches && <Found matches={matches} />}
          <Resolver process={process.id} at={at} />
        </aside>
      </div>
    </>
  );
}

export function CodeView({ processes }: { processes: Process[] }): VNode {
  const process = useChosenProcess(processes);
  return process ? (
    <ProcessCode key={process.id} process={process} processes={processes} />
  ) : (
    <NoProcess processes={processes} />
  );
}
