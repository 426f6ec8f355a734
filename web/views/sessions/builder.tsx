// The form for a new session.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ApiError, Call } from "../../api/client";
import { LEVELS, type Process, type Provider } from "../../api/processes";
import type { ProviderEntry } from "../../api/sessions";
import { countOf } from "../../base/format";
import { Form, Submit, useSender } from "../../parts/action";
import { Checkbox, Select, TextField } from "../../parts/fields";
import { FilterInput } from "../../parts/filter-input";
import { Failure } from "../../parts/states";
import { nameChoices, useOfferedProviders } from "./offer";

const EVERY_PROVIDER = "*";
const STORES = [
  ["memory", "Memory"],
  ["file", "A file on the server"],
] as const;
const WHEN_FULL = [
  ["overwrite", "Overwrite the oldest"],
  ["stop", "Stop"],
] as const;
const BLANK = { name: "", process: "", store: "memory", max_bytes: "", when_full: "overwrite", duration: "" };

interface RowProps {
  name: string;
  providers: Provider[];
  entry?: ProviderEntry;
  error?: ApiError;
  onChange: (entry: ProviderEntry | undefined) => void;
}

function ProviderRow({ name, providers, entry, error, onChange }: RowProps): VNode {
  const events = providers.flatMap((provider) => provider.events.map((event) => event.name));
  return (
    <li>
      <Checkbox
        label={name === EVERY_PROVIDER ? "Every provider" : name}
        value={entry !== undefined}
        onChange={(on) => onChange(on ? { name, level: "info" } : undefined)}
      />
      {entry ? (
        <>
          <Select
            label="Level"
            value={entry.level ?? ""}
            choices={LEVELS}
            onChange={(level) => onChange({ ...entry, level })}
          />
          <FilterInput
            value={entry.filter ?? ""}
            providers={providers}
            error={error}
            onChange={(filter) => onChange({ ...entry, filter: filter || undefined })}
          />
        </>
      ) : (
        <span class="muted offered">
          {name === EVERY_PROVIDER ? countOf(events.length, "event") : events.join(", ")}
        </span>
      )}
    </li>
  );
}

export function SessionBuilder({ processes, onDone }: { processes: Process[]; onDone: () => void }): VNode {
  const [values, setValues] = useState(BLANK);
  const [entries, setEntries] = useState<ProviderEntry[]>([{ name: EVERY_PROVIDER, level: "info" }]);
  const [stacks, setStacks] = useState(false);
  const [samples, setSamples] = useState(false);
  const offered = useOfferedProviders(processes, values.process);
  const sender = useSender(onDone);
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
  const body = { ...given, providers: entries, stacks: stacks || undefined, profile: samples ? {} : undefined };
  const call: Call = { method: "POST", path: "v1/sessions", body };
  const field = (key: keyof typeof BLANK): { value: string; onChange: (value: string) => void } => ({
    value: values[key],
    onChange: (value) => setValues({ ...values, [key]: value }),
  });

  // Choosing one provider is meant to narrow the session, so it takes the place of "every".
  function change(name: string, entry: ProviderEntry | undefined): void {
    const known = entries.some((other) => other.name === name);
    if (entry && !known) setEntries([...entries.filter((other) => other.name !== EVERY_PROVIDER), entry]);
    else setEntries(entries.flatMap((other) => (other.name !== name ? [other] : entry ? [entry] : [])));
  }
  const faulty = entries[Number(/^providers\[(\d+)\]\.filter/.exec(sender.error?.message ?? "")?.[1])];
  const names = new Set([EVERY_PROVIDER, ...offered.map(({ name }) => name), ...entries.map(({ name }) => name)]);

  return (
    <Form name="New session" class="panel padded stack" onSubmit={() => void sender.send(call)}>
      <div class="form-grid">
        <TextField label="Name" hint="optional" {...field("name")} />
        <Select label="Process" choices={nameChoices(processes)} {...field("process")} />
        <Select label="Keep in" choices={STORES} {...field("store")} />
        <TextField label="Size" hint="such as 64M" {...field("max_bytes")} />
        <Select label="When full" choices={WHEN_FULL} {...field("when_full")} />
        <TextField label="Stop after" hint="such as 30s" {...field("duration")} />
      </div>
      <fieldset>
        <legend>Providers</legend>
        <ul class="providers">
          {[...names].map((name) => (
            <ProviderRow
              key={name}
              name={name}
              providers={offered.filter((provider) => name === EVERY_PROVIDER || provider.name === name)}
              entry={entries.find((entry) => entry.name === name)}
              error={faulty?.name === name ? sender.error : undefined}
              onChange={(entry) => change(name, entry)}
            />
          ))}
        </ul>
      </fieldset>
      <div class="toolbar">
        <Submit label="Start" call={call} sender={sender} />
        <Checkbox label="A stack with each event" value={stacks} onChange={setStacks} />
        <Checkbox label="Profiler samples" value={samples} onChange={setSamples} />
      </div>
      {!faulty && <Failure error={sender.error} />}
    </Form>
  );
}
