// The triggers, and what each has done.
import { Fragment, type VNode } from "preact";
import { path } from "../../api/client";
import { useResource } from "../../api/polling";
import type { Integer } from "../../api/processes";
import { countText } from "../../base/format";
import { link } from "../../base/place";
import { momentText } from "../../base/time";
import { Action } from "../../parts/action";
import { Facts } from "../../parts/fields";
import { Badge, Caution, Empty, Loaded } from "../../parts/states";

const EVERY_MS = 1000;
const SHOWN_FIRINGS = 5;
const TONES = { armed: "running", cooling: "warning", spent: "spent" };

interface Firing {
  number: number;
  time: string;
  cause: string;
  made: { action: string; session: string | null; error: string | null }[];
}

interface Trigger {
  id: string;
  name: string | null;
  process: string | null;
  when: Record<string, string | Record<string, unknown>>;
  then: Record<string, unknown>[];
  state: keyof typeof TONES;
  cooldown: string;
  fires: number;
  max_fires: number;
  suppressed: number;
  lost: Integer;
  warnings: string[];
  firings: Firing[];
}

function conditionText({ when }: Trigger): string {
  const [kind, terms] = Object.entries(when)[0] ?? ["", ""];
  if (typeof terms === "string") return `${kind} ${terms}`;
  const telling = Object.entries(terms).filter(([, value]) => ![null, "*", "0x0", "verbose"].includes(value as string));
  return [kind, ...telling.map(([name, value]) => `${name} ${value}`)].join(", ");
}

function FiringItem({ firing: { time, cause, made } }: { firing: Firing }): VNode {
  return (
    <li>
      <span class="muted">{momentText(time)}</span> {cause}
      {made.map(({ action, session, error }, index) => (
        <Fragment key={index}>
          {" · "}
          {session ? <a href={link(action === "profile" ? "profile" : "events", { session })}>{action}</a> : action}
          {error && <span class="alarming"> failed: {error}</span>}
        </Fragment>
      ))}
    </li>
  );
}

function TriggerCard({ trigger }: { trigger: Trigger }): VNode {
  return (
    <li class="card">
      <div class="toolbar">
        <h3 class="name">{trigger.name ?? trigger.id}</h3>
        <Badge tone={TONES[trigger.state]}>{trigger.state}</Badge>
        <span class="pushed">
          <Action
            label="Delete"
            confirm="Delete for good"
            call={{ method: "DELETE", path: path`v1/triggers/${trigger.id}` }}
          />
        </span>
      </div>
      <Facts
        across
        facts={[
          ["When", conditionText(trigger)],
          ["Process", trigger.process ?? "all"],
          ["Then", trigger.then.flatMap(Object.keys).join(", ")],
          ["Cool-down", trigger.cooldown],
          ["Fired", `${trigger.fires} of ${trigger.max_fires}`],
          ["Held back", trigger.suppressed > 0 && countText(trigger.suppressed)],
          ["Events lost", Number(trigger.lost) > 0 && <span class="alarming">{countText(trigger.lost)}</span>],
        ]}
      />
      {trigger.warnings.map((warning) => (
        <Caution key={warning}>{warning}</Caution>
      ))}
      <ol aria-label="Latest firings">
        {trigger.firings
          .slice(-SHOWN_FIRINGS)
          .reverse()
          .map((firing) => (
            <FiringItem key={firing.number} firing={firing} />
          ))}
      </ol>
    </li>
  );
}

export function Triggers(): VNode {
  const triggers = useResource<{ triggers: Trigger[] }>({ path: "v1/triggers" }, EVERY_MS);
  const list = (triggers: Trigger[]): VNode => (
    <ul aria-label="Triggers">
      {triggers.map((trigger) => (
        <TriggerCard key={trigger.id} trigger={trigger} />
      ))}
    </ul>
  );
  const none = (
    <Empty title="No triggers">
      <p>A trigger waits for a rare event, a rate or a crash, and then saves the evidence or calls a webhook.</p>
    </Empty>
  );
  return <Loaded of={triggers}>{({ triggers }) => (triggers.length > 0 ? list(triggers) : none)}</Loaded>;
}
