// Light or dark, and the style sheet's colours for what is drawn on a canvas.
import { Store } from "./store";

export type Theme = "light" | "dark";

const KEY = "ringside-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map<string, string>();

// A browser may deny storage; the choice then lasts as long as the page.
function stored(): string | null {
  try {
    return localStorage.getItem(KEY);
  } catch {
    return null;
  }
}

const preferred = (): Theme => ((stored() ?? (prefersDark.matches ? "dark" : "light")) === "dark" ? "dark" : "light");

export const theme = new Store<Theme>(preferred());

function apply(choice: Theme): void {
  document.documentElement.dataset.theme = choice;
  colours.clear();
  theme.set(choice);
}

apply(theme.value);
prefersDark.addEventListener("change", () => apply(preferred()));

export function chooseTheme(choice: Theme): void {
  apply(choice);
  try {
    localStorage.setItem(KEY, choice);
  } catch {}
}

/** The value of a variable of styles/theme.css. */
export function colour(name: string): string {
  const value = colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, value);
  return value;
}

/** How many categorical colours there are, from `hue-0` on. */
export const HUES = 8;

/** Gives names the first `count` of those in turn, so that few share a colour and none changes its own. */
export function palette(count: number): (name: string) => string {
  const given = new Map<string, string>();
  return (name) => {
    const hue = given.get(name) ?? `hue-${given.size % count}`;
    given.set(name, hue);
    return hue;
  };
}
