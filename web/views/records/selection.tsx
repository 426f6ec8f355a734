// What the events and the timeline share: which records they show, and the controls that choose them.
import type { ComponentChildren, VNode } from "preact";
import { type ApiError, path } from "../../api/client";
import { isLive, type Source, useSource } from "../../api/live";
import { useResource } from "../../api/polling";
import { LEVELS, type Process, type Provider, processLabel } from "../../api/processes";
import { type Session, type Summary, sessionLabel } from "../../api/sessions";
import { link, setParameters, usePlace } from "../../base/place";
import { useSender } from "../../parts/action";
import { literal } from "../../parts/completion";
import { Select } from "../../parts/fields";
import { FilterInput } from "../../parts/filter-input";
import { Icon } from "../../parts/icon";
import { SessionDoubts } from "../../parts/session-doubts";
import { Caution, Failure, Loaded, Refusal } from "../../parts/states";

const SCHEMAS_EVERY_MS = 3000;

export const NO_RANGE = { from: undefined, to: undefined };

export interface Selection extends Source {
  /** The user's filter and choice of process, as one. */
  filter?: string;
  processes: { id: string; name: string; pid: number }[];
}

/** The user's own text stands first, so that the column of a fault in it is the column that the server names. */
export const both = (filter: string | undefined, condition: string): string =>
  !filter ? condition : filter.includes("||") ? `(${filter}) && ${condition}` : `${filter} && ${condition}`;

export function WithSelection(props: {
  processes: Process[];
  Body: (props: { selection: Selection }) => VNode;
}): VNode {
  const { session: id, process, filter } = usePlace().parameters;
  const source = useSource(id);
  const body = (source: Source): VNode => {
    const processes = source.session.state === "running" ? props.processes : source.session.processes;
    const combined = process ? both(filter, `process == ${literal(process)}`) : filter;
    return <props.Body key={source.session.id} selection={{ ...source, filter: combined, processes }} />;
  };
  return (
    <>
      <Loaded of={source}>{body}</Loaded>
      {id && source.error?.status === 404 && <a href={link("events")}>Show live events instead</a>}
    </>
  );
}

export function FollowButton({ following, onClick }: { following: boolean; onClick: () => void }): VNode {
  return (
    <button type="button" class={following ? "steady" : "steady primary"} onClick={onClick}>
      <Icon name={following ? "pause" : "play"} /> {following ? "Pause" : "Follow"}
    </button>
  );
}

function LiveLevel({ session }: { session: Session }): VNode {
  const { send, error } = useSender();
  const change = (level: string): void =>
    void send({ method: "PATCH", path: path`v1/sessions/${session.id}`, body: { providers: [{ name: "*", level }] } });
  return (
    <>
      <Select label="Level" value={session.providers[0]?.level ?? ""} choices={LEVELS} onChange={change} />
      <Failure error={error} />
    </>
  );
}

/** The server's word on the user's filter alone, so that its columns are those of the field. It reads no record. */
function useOpinion(session: Session, filter: string | undefined): { objection?: ApiError; warnings?: string[] } {
  const call = { path: path`v1/sessions/${session.id}/summary`, query: { filter, after: Number.MAX_SAFE_INTEGER } };
  const { data, error } = useResource<Summary>(filter ? call : undefined, SCHEMAS_EVERY_MS);
  return { objection: error?.status === 400 ? error : undefined, warnings: data?.warnings };
}

export function useProviders(session: Session): Provider[] {
  const { data } = useResource<{ providers: Provider[] }>(
    { path: path`v1/sessions/${session.id}/providers` },
    session.state === "running" ? SCHEMAS_EVERY_MS : undefined,
  );
  return data?.providers ?? [];
}

interface BarProps {
  selection: Selection;
  /** Of the view's own requests. */
  error?: ApiError;
  children?: ComponentChildren;
}

export function SelectionBar({ selection: { session, all, processes }, error, children }: BarProps): VNode {
  const { view, parameters } = usePlace();
  const providers = useProviders(session);
  const { objection, warnings } = useOpinion(session, parameters.filter);
  const others = all.filter((other) => !other.transient && !isLive(other));
  return (
    <>
      <div class="toolbar top">
        <Select
          label="Source"
          value={parameters.session ?? ""}
          choices={[["", "Live"], ...others.map((other) => [other.id, sessionLabel(other)] as const)]}
          onChange={(session) => location.assign(link(view, { session }))}
        />
        <Select
          label="Process"
          value={parameters.process ?? ""}
          choices={[["", "All"], ...processes.map((process) => [process.id, processLabel(process)] as const)]}
          onChange={(process) => setParameters({ process })}
        />
        {isLive(session) && <LiveLevel session={session} />}
        <FilterInput
          value={parameters.filter ?? ""}
          providers={providers}
          onChange={(filter) => setParameters({ filter })}
          error={objection}
        />
        {children}
      </div>
      {error?.column === undefined && <Refusal error={error} />}
      {warnings?.map((warning) => (
        <Caution key={warning}>{warning}</Caution>
      ))}
      <SessionDoubts session={session} />
    </>
  );
}
