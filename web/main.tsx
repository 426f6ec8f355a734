// Starts the dashboard.
import { render } from "preact";
import { App } from "./app";
import { takeLinkToken } from "./base/place";
import { trySignIn } from "./views/sign-in";

async function start(): Promise<void> {
  const token = takeLinkToken();
  const linkProblem = token === null ? undefined : await trySignIn(token);
  render(<App linkProblem={linkProblem} />, document.getElementById("root") as HTMLElement);
}

// A printed link that is opened in a tab which shows the page already does not load it again.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && void start());
await start();
