// All that a session says about why it may not be whole.
import type { VNode } from "preact";
import type { Session } from "../api/sessions";
import { countOf, sizeText } from "../base/format";
import { Caution } from "./states";

export function doubtsOf(session: Session): string[] {
  const names = (ids: string[]): string =>
    ids.map((id) => session.processes.find((process) => process.id === id)?.name ?? id).join(", ");
  const { joined_late, unresponsive, cut_off, damage, left_out } = session;
  const skipped = damage.reduce((sum, { bytes }) => sum + bytes, 0);
  return [
    session.error,
    session.cut_short && "The recording was cut short, so its last moments may be missing.",
    damage[0] &&
      `Damage made ${sizeText(skipped)} of the file unreadable, from byte ${damage[0].offset}: ${damage[0].reason}`,
    joined_late.length > 0 && `The first events may be missing from ${names(joined_late)}, which joined late.`,
    unresponsive.length > 0 && `No answer came in time from ${names(unresponsive)}, so events may be missing.`,
    cut_off.length > 0 && `The server stopped reading from ${names(cut_off)}.`,
    Number(left_out.sample) > 0 && `Sampling left out ${countOf(left_out.sample, "event")}. Counts are not scaled up.`,
    Number(left_out.rate_limit) > 0 && `A rate limit left out ${countOf(left_out.rate_limit, "event")}.`,
    ...session.warnings,
  ].filter((doubt) => typeof doubt === "string");
}

export function SessionDoubts({ session }: { session: Session }): VNode {
  return (
    <>
      {doubtsOf(session).map((doubt) => (
        <Caution key={doubt}>{doubt}</Caution>
      ))}
    </>
  );
}
