// The frame around the views.
import type { VNode } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { connection } from "./api/client";
import { type Process, useProcesses } from "./api/processes";
import { link, usePlace } from "./base/place";
import { useStore } from "./base/store";
import { chooseTheme, theme } from "./base/theme";
import { CommandToast } from "./parts/action";
import { Icon, IconButton, type IconName } from "./parts/icon";
import { Empty, Loaded } from "./parts/states";
import { CodeView } from "./views/code/view";
import { EventsView } from "./views/events/view";
import { PgoView } from "./views/pgo";
import { ProcessesView } from "./views/processes";
import { ProfileView } from "./views/profile/view";
import { ReferenceView } from "./views/reference/view";
import { DropZone } from "./views/sessions/upload";
import { SessionsView } from "./views/sessions/view";
import { SignIn } from "./views/sign-in";
import { TimelineView } from "./views/timeline/view";

interface View {
  name: IconName;
  title: string;
  Body: (props: { processes: Process[] }) => VNode;
  /** The parameters that it takes over from the view before. */
  keeps?: string[];
  /** It fits the window, and its panes scroll by themselves. */
  fills?: boolean;
}

const OF_EVENTS = ["process", "session", "filter", "from", "to", "seq"];

const VIEWS: View[] = [
  { name: "processes", title: "Processes", Body: ProcessesView },
  { name: "events", title: "Events", Body: EventsView, keeps: OF_EVENTS, fills: true },
  { name: "timeline", title: "Timeline", Body: TimelineView, keeps: OF_EVENTS, fills: true },
  { name: "code", title: "Code map", Body: CodeView, keeps: ["process"], fills: true },
  { name: "profile", title: "Profile", Body: ProfileView, keeps: ["process"], fills: true },
  { name: "pgo", title: "PGO", Body: PgoView, keeps: ["process"], fills: true },
  { name: "sessions", title: "Sessions", Body: SessionsView },
  { name: "api", title: "API", Body: ReferenceView },
];

function Navigation({ current }: { current?: View }): VNode {
  const { parameters } = usePlace();
  const kept = ({ keeps = [] }: View): Record<string, string | undefined> =>
    Object.fromEntries(keeps.filter((name) => current?.keeps?.includes(name)).map((name) => [name, parameters[name]]));
  return (
    <nav aria-label="Views">
      {VIEWS.map((view) => (
        <a key={view.name} href={link(view.name, kept(view))} aria-current={view === current ? "page" : undefined}>
          <Icon name={view.name} />
          {view.title}
        </a>
      ))}
    </nav>
  );
}

function ThemeSwitch(): VNode {
  const other = useStore(theme) === "dark" ? "light" : "dark";
  return <IconButton name={other} label={`Use the ${other} theme`} onClick={() => chooseTheme(other)} />;
}

function ViewBody({ view, processes }: { view?: View; processes: Process[] }): VNode {
  const [fault] = useErrorBoundary((error) => console.error(error));
  if (!view) return <Empty title="There is no such view" />;
  if (!fault) return <view.Body processes={processes} />;
  return (
    <Empty title="This view could not be drawn">
      <p>{String(fault)}</p>
    </Empty>
  );
}

function Dashboard(): VNode {
  const state = useStore(connection);
  const { view: name } = usePlace();
  const view = VIEWS.find((view) => view.name === name);
  const processes = useProcesses();
  useEffect(() => {
    document.title = view ? `${view.title} · Ringside` : "Ringside";
  }, [view]);
  return (
    <div class="frame">
      <header>
        <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
          Skip to the content
        </button>
        <span class="brand">Ringside</span>
        <Navigation current={view} />
        <span class={`connection ${state}`}>{state}</span>
        <ThemeSwitch />
      </header>
      <main class={view?.fills ? "fills" : ""} tabIndex={-1}>
        <h1 class="unseen">{view?.title ?? "Ringside"}</h1>
        {state === "disconnected" && (
          <p class="failure" role="alert">
            The server does not answer, so what you see may be out of date. Trying again…
          </p>
        )}
        <Loaded of={processes}>{({ processes }) => <ViewBody key={name} view={view} processes={processes} />}</Loaded>
        <DropZone />
        <CommandToast />
      </main>
    </div>
  );
}

export function App({ linkProblem }: { linkProblem?: string }): VNode {
  return useStore(connection) === "signed-out" ? <SignIn linkProblem={linkProblem} /> : <Dashboard />;
}
