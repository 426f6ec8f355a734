// The providers that processes offer, for the forms.
import { useState } from "preact/hooks";
import { path, request } from "../../api/client";
import { useRepeated } from "../../api/polling";
import type { Process, Provider } from "../../api/processes";

/** Processes of one name have much the same providers, so one of each is asked, up to this many. */
const MOST_ASKED = 32;

/** Those of the live processes with that name, or of all. */
export function useOfferedProviders(processes: Process[], name: string): Provider[] {
  const [providers, setProviders] = useState<Provider[]>([]);
  const fitting = processes.filter((process) => process.state !== "exited" && (!name || process.name === name));
  const ids = [...new Map(fitting.map(({ name, id }) => [name, id])).values()].slice(0, MOST_ASKED);
  useRepeated(
    async (signal) => {
      const ask = (id: string): Promise<{ providers: Provider[] }> =>
        request({ path: path`v1/processes/${id}/providers` }, signal);
      const all = (await Promise.all(ids.map(ask))).flatMap(({ providers }) => providers);
      setProviders([...new Map(all.map((provider) => [provider.name, provider])).values()]);
      return undefined;
    },
    [ids.join()],
  );
  return providers;
}

/** A session or a trigger for a name also takes processes that start later. */
export function nameChoices(processes: Process[]): [string, string][] {
  const names = [...new Set(processes.map(({ name }) => name))].sort();
  return [["", "All"], ...names.map((name): [string, string] => [name, name])];
}
