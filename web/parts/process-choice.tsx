// For the views that are about one process.
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { type Process, processLabel } from "../api/processes";
import { link, setParameters, usePlace } from "../base/place";
import { Select } from "./fields";
import { Empty } from "./states";

/** The process that the URL names. With none there, it puts the likeliest in: a live one, with the most code. */
export function useChosenProcess(processes: Process[]): Process | undefined {
  const id = usePlace().parameters.process;
  const isLive = (process: Process): number => Number(process.state !== "exited");
  const likeliest = processes.toSorted((a, b) => isLive(b) - isLive(a) || b.code_ranges - a.code_ranges)[0];
  useEffect(() => {
    if (!id && likeliest) setParameters({ process: likeliest.id }, { replace: true });
  }, [id, likeliest?.id]);
  return id ? processes.find((process) => process.id === id) : likeliest;
}

export const processChoices = (processes: Process[]): [string, string][] =>
  processes.map((process) => [process.id, processLabel(process) + (process.state === "exited" ? ", exited" : "")]);

/** Choosing another process begins the view afresh. */
export function ProcessChoice({ processes }: { processes: Process[] }): VNode {
  const { view, parameters } = usePlace();
  const onChange = (process: string): void => location.assign(link(view, { process }));
  return (
    <Select label="Process" value={parameters.process ?? ""} choices={processChoices(processes)} onChange={onChange} />
  );
}

export function NoProcess({ processes }: { processes: Process[] }): VNode {
  return (
    <Empty title={processes.length > 0 ? "The server does not know this process" : "No process has connected"}>
      <p>
        <a href={link("processes")}>{processes.length > 0 ? "See those that it knows" : "See how to connect one"}</a>
      </p>
    </Empty>
  );
}
