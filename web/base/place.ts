// What the page shows stands after the # of its URL, as in `#/events?session=s1`, so any proxy's prefix will do.
import { Store, useStore } from "./store";

export type Parameters = Record<string, string | number | undefined>;

export interface Place {
  view: string;
  parameters: Record<string, string | undefined>;
}

export function queryText(parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

export const link = (view: string, parameters: Parameters = {}): string => `#/${view}${queryText(parameters)}`;

function readPlace(): Place {
  const [, view, query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { view: view || "processes", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

const place = new Store(readPlace());
addEventListener("hashchange", () => place.set(readPlace()));

export const usePlace = (): Place => useStore(place);

/** Changes this view's parameters. `replace` is for steps too small to be worth the Back button. */
export function setParameters(changes: Parameters, { replace = false } = {}): void {
  const url = link(place.value.view, { ...place.value.parameters, ...changes });
  if (url === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", url);
  place.set(readPlace());
}

/** The token of a printed link. It stands after the #, so it reaches no log, and it leaves the address bar at once. */
export function takeLinkToken(): string | null {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname);
  return token;
}
