// The form for a new trigger.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Call } from "../../api/client";
import type { Process, Provider } from "../../api/processes";
import { type Session, sessionLabel } from "../../api/sessions";
import { Form, Submit, useSender } from "../../parts/action";
import { Select, TextField } from "../../parts/fields";
import { FilterInput } from "../../parts/filter-input";
import { Failure } from "../../parts/states";
import { nameChoices, useOfferedProviders } from "./offer";

const CONDITIONS = [
  ["event", "An event matches"],
  ["rate", "A rate is above"],
  ["counter", "A counter is above"],
  ["start", "A process starts"],
  ["exit", "A process exits"],
] as const;
const ACTIONS = [
  ["record", "Record for a time"],
  ["snapshot", "Snapshot a session"],
  ["profile", "Take a profile"],
  ["webhook", "Call a webhook"],
] as const;
const BLANK = {
  name: "",
  process: "",
  when: "event",
  provider: "*",
  filter: "",
  counter: "",
  above: "",
  action: "record",
  session: "",
  duration: "30s",
  url: "",
  cooldown: "",
};

type Values = typeof BLANK;

function conditionOf({ when, provider, filter, counter, above: text }: Values): object {
  // Text that is no number is sent as it is, so that the server says what is wrong with it.
  const above = text.trim() === "" || Number.isNaN(Number(text)) ? text : Number(text);
  if (when === "counter") return { counter: { name: counter, above } };
  if (when === "start" || when === "exit") return { process: when };
  return { [when]: { provider, filter: filter || undefined, above: when === "rate" ? above : undefined } };
}

function actionOf({ action, session, duration, url, process }: Values): object {
  if (action === "snapshot") return { snapshot: session };
  if (action === "webhook") return { webhook: url };
  return { [action]: { duration, process: (action === "record" && process) || undefined } };
}

const counterNames = (providers: Provider[]): string[] =>
  providers.flatMap(({ events }) =>
    events.filter(({ role }) => role === "counter" || role === "gauge").map(({ name }) => name),
  );

export function TriggerBuilder(props: { processes: Process[]; sessions: Session[]; onDone: () => void }): VNode {
  const [typed, setTyped] = useState(BLANK);
  const offered = useOfferedProviders(props.processes, typed.process);
  const sender = useSender(props.onDone);
  const counters = counterNames(offered);
  const sessions = props.sessions.filter(({ state }) => state === "running").reverse();
  const values = {
    ...typed,
    counter: typed.counter || (counters[0] ?? ""),
    session: typed.session || (sessions[0]?.id ?? ""),
  };
  const { name, process, cooldown, when, action } = values;
  const given = Object.entries({ name, process, cooldown }).filter(([, value]) => value !== "");
  // biome-ignore lint/suspicious/noThenProperty: the API names it so, and a list is never called
  const body = { ...Object.fromEntries(given), when: conditionOf(values), then: [actionOf(values)] };
  const call: Call = { method: "POST", path: "v1/triggers", body };
  const field = (key: keyof Values): { value: string; onChange: (value: string) => void } => ({
    value: values[key],
    onChange: (value) => setTyped({ ...typed, [key]: value }),
  });
  const watchesEvents = when === "event" || when === "rate";
  const filterError = watchesEvents && sender.error?.column !== undefined ? sender.error : undefined;

  return (
    <Form name="New trigger" class="panel padded stack" onSubmit={() => void sender.send(call)}>
      <div class="form-grid">
        <TextField label="Name" hint="optional" {...field("name")} />
        <Select label="Process" choices={nameChoices(props.processes)} {...field("process")} />
        <Select label="When" choices={CONDITIONS} {...field("when")} />
        {watchesEvents && (
          <Select
            label="Provider"
            choices={[["*", "All"], ...offered.map(({ name }) => name)]}
            {...field("provider")}
          />
        )}
        {when === "counter" && <Select label="Counter" choices={counters} {...field("counter")} />}
        {when === "counter" && <TextField label="Threshold" {...field("above")} />}
        {when === "rate" && <TextField label="Events a second" {...field("above")} />}
      </div>
      {watchesEvents && (
        <div class="toolbar">
          <FilterInput providers={offered} error={filterError} {...field("filter")} />
        </div>
      )}
      <div class="form-grid">
        <Select label="Then" choices={ACTIONS} {...field("action")} />
        {action === "snapshot" && (
          <Select label="Session" choices={sessions.map((one) => [one.id, sessionLabel(one)])} {...field("session")} />
        )}
        {(action === "record" || action === "profile") && <TextField label="For" {...field("duration")} />}
        {action === "webhook" && <TextField label="URL" hint="https://…" {...field("url")} />}
        <TextField label="Cool-down" hint="such as 10s" {...field("cooldown")} />
      </div>
      <Submit label="Create" call={call} sender={sender} />
      {!filterError && <Failure error={sender.error} />}
    </Form>
  );
}
