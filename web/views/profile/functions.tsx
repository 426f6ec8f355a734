// The table of top functions.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ProfileFrame } from "../../api/profiles";
import { countText, shareText } from "../../base/format";
import { setParameters, usePlace } from "../../base/place";
import { Bar } from "../../parts/fields";
import { changeText, kindColour } from "./scene";
import { baseName, type CallTree, type Found, type Routine } from "./tree";

const MOST_ROWS = 100;

function Change({ by }: { by: number }): VNode {
  return <span class={by > 0.0005 ? "alarming" : by < -0.0005 ? "welcome" : "muted"}>{changeText(by)}</span>;
}

function originText({ kind, module }: ProfileFrame): string {
  if (kind === "root") return "callers that are missing";
  if (kind === null) return "in no known code";
  return kind === "native" ? baseName(module ?? "native") : `generated ${kind}`;
}

function FunctionRow({ routine, compared }: { routine: Routine; compared: boolean }): VNode {
  const { name, frame, self, total } = routine;
  return (
    <tr>
      <th scope="row" class="name">
        <button type="button" class="plain mono" title={name} onClick={() => setParameters({ search: name })}>
          <span class="swatch" style={{ backgroundColor: `var(--${kindColour(routine)})` }} />
          {name}
        </button>
        <small>{originText(frame)}</small>
      </th>
      <td class="number">
        <Bar share={self}>{shareText(self)}</Bar> {compared && <Change by={self - routine.baseSelf} />}
      </td>
      <td class="number">
        {shareText(total)} {compared && <Change by={total - routine.baseTotal} />}
      </td>
    </tr>
  );
}

export function TopFunctions({ tree, found }: { tree: CallTree; found?: Found }): VNode {
  const byTotal = usePlace().parameters.sort === "total";
  const routines = useMemo(() => {
    const weight = (routine: Routine): number => Math.abs(routine.total - routine.baseTotal);
    const listed = found ? [...found.routines] : tree.routines;
    return byTotal ? listed.toSorted((a, b) => weight(b) - weight(a)) : listed;
  }, [tree, found, byTotal]);
  const heading = (label: string, sort: string | undefined, hint: string): VNode => (
    <th class="number" aria-sort={byTotal === (sort === "total") ? "descending" : undefined}>
      <button type="button" class="plain" title={hint} onClick={() => setParameters({ sort }, { replace: true })}>
        {label}
      </button>
    </th>
  );
  return (
    <aside class="panel side wide flush" aria-label="Top functions">
      <table class="functions">
        <thead>
          <tr>
            <th>Function</th>
            {heading("Self", undefined, "Time in the function itself")}
            {heading("Total", "total", "Time in the function and all that it calls")}
          </tr>
        </thead>
        <tbody>
          {routines.slice(0, MOST_ROWS).map((routine, index) => (
            <FunctionRow key={index} routine={routine} compared={tree.compared} />
          ))}
        </tbody>
      </table>
      {routines.length > MOST_ROWS && (
        <p class="muted footnote">
          The first {MOST_ROWS} of {countText(routines.length)}; search for the others.
        </p>
      )}
    </aside>
  );
}
