// Taking profiles, and choosing one. Each is a session of samples, so it has a URL and outlives a reload.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Call, path } from "../../api/client";
import { type Resource, useResource } from "../../api/polling";
import { type Process, processLabel } from "../../api/processes";
import type { Profile } from "../../api/profiles";
import { type Session, sessionLabel } from "../../api/sessions";
import { setParameters, usePlace } from "../../base/place";
import { momentText } from "../../base/time";
import { Action, Download } from "../../parts/action";
import { Select } from "../../parts/fields";
import { NoProcess, ProcessChoice, useChosenProcess } from "../../parts/process-choice";
import { Empty, Loaded, Loading, Refusal } from "../../parts/states";
import { ProfileResult } from "./result";

const SESSIONS_EVERY_MS = 1000;
const PROFILE_EVERY_MS = 1000;
const FORMATS = { pprof: "pprof", speedscope: "speedscope", folded: "folded" };
const MODES = [
  ["cpu", "CPU time"],
  ["wall", "Wall clock"],
] as const;

function Taker({ process }: { process: Process }): VNode {
  const [duration, setDuration] = useState("5s");
  const [frequency, setFrequency] = useState("499");
  const [mode, setMode] = useState("cpu");
  const body = {
    name: `Profile of ${process.name}`.slice(0, 60),
    process: process.id,
    providers: [{ name: "Ringside-Profile" }],
    profile: { frequency: Number(frequency), mode },
    duration,
    idle_timeout: "1h",
  };
  return (
    <>
      <Select label="For" value={duration} choices={["1s", "5s", "15s", "60s"]} onChange={setDuration} />
      <Select
        label="At"
        value={frequency}
        choices={["49", "99", "199", "499", "999"].map((hz) => [hz, `${hz} Hz`])}
        onChange={setFrequency}
      />
      <Select label="Of" value={mode} choices={MODES} onChange={setMode} />
      <Action<Session>
        label="Take a profile"
        primary
        call={{ method: "POST", path: "v1/sessions", body }}
        onDone={({ id }) => setParameters({ session: id, thread: undefined })}
      />
    </>
  );
}

/** A session may hold several processes' samples, and a profile is of one. */
function profileCall(session: Session, process: string | undefined): Call {
  const known = session.processes.find(({ id }) => id === process) ?? session.processes[0];
  return { path: path`v1/sessions/${session.id}/profile`, query: { process: known?.id } };
}

function useProfile(session: Session | undefined, process: string | undefined): Resource<Profile> {
  const call = session && profileCall(session, process);
  const everyMs = session?.state === "running" ? PROFILE_EVERY_MS : undefined;
  return useResource(call && { ...call, query: { ...call.query, format: "json" } }, everyMs);
}

function Profiles({ sessions }: { sessions: Session[] }): VNode {
  const { session: id, baseline: baselineId, process } = usePlace().parameters;
  const ofSamples = sessions.filter((session) => session.profile);
  const [session, baseSession] = [id, baselineId].map((wanted) => ofSamples.find((session) => session.id === wanted));
  const [profile, baseline] = [useProfile(session, process), useProfile(baseSession, process)];
  const choices = ofSamples
    .map((one) => [one.id, `${sessionLabel(one)}, ${momentText(one.created_at)}`] as const)
    .reverse();
  if (!id && choices.length === 0) return <NothingYet />;
  return (
    <>
      <div class="toolbar">
        <Select
          label="Show"
          value={id ?? ""}
          choices={id ? choices : [["", "Choose an earlier profile"], ...choices]}
          onChange={(session) => setParameters({ session, thread: undefined })}
        />
        {session && session.processes.length > 1 && (
          <Select
            label="Samples of"
            value={String(profileCall(session, process).query?.process)}
            choices={session.processes.map((one) => [one.id, processLabel(one)])}
            onChange={(process) => setParameters({ process, thread: undefined })}
          />
        )}
        {session && choices.length > 1 && (
          <Select
            label="Compare with"
            value={baselineId ?? ""}
            choices={[["", "Nothing"], ...choices.filter(([other]) => other !== id)]}
            onChange={(baseline) => setParameters({ baseline })}
          />
        )}
        {session?.state === "running" && (
          <span class="buttons">
            <span class="sampling" role="status">
              Sampling{session.duration && ` for ${session.duration}`}…
            </span>
            <Action label="Stop" call={{ method: "POST", path: path`v1/sessions/${session.id}/stop` }} />
          </span>
        )}
        <span class="pushed">{session && <Download call={profileCall(session, process)} formats={FORMATS} />}</span>
      </div>
      <Refusal error={baseline.error} />
      {session ? (
        <Loaded of={profile}>
          {(profile) => (
            <ProfileResult
              key={session.id}
              profile={profile}
              baseline={baseline.data}
              running={session.state === "running"}
            />
          )}
        </Loaded>
      ) : id ? (
        <Missing id={id} />
      ) : (
        <NothingYet />
      )}
    </>
  );
}

function NothingYet(): VNode {
  return (
    <Empty title="See where the time goes">
      <p>Take a profile, and its flame graph grows here while it is sampled. Take two to see what changed.</p>
    </Empty>
  );
}

/** The list may not have a new session yet, so the server is asked for this one. */
function Missing({ id }: { id: string }): VNode {
  const session = useResource<Session>({ path: path`v1/sessions/${id}` });
  return (
    <Loaded of={session}>
      {({ profile }) => (profile ? <Loading /> : <Empty title="This session takes no samples" />)}
    </Loaded>
  );
}

export function ProfileView({ processes }: { processes: Process[] }): VNode {
  const live = processes.filter(({ state }) => state !== "exited");
  const process = useChosenProcess(live);
  const sessions = useResource<{ sessions: Session[] }>({ path: "v1/sessions" }, SESSIONS_EVERY_MS);
  const hasProfiles = sessions.data?.sessions.some((session) => session.profile);
  if (live.length === 0 && hasProfiles === false) return <NoProcess processes={live} />;
  return (
    <>
      {live.length > 0 && (
        <div class="toolbar">
          <ProcessChoice processes={live} />
          {process && <Taker process={process} />}
        </div>
      )}
      <Loaded of={sessions}>{({ sessions }) => <Profiles sessions={sessions} />}</Loaded>
    </>
  );
}
