// A profile's stacks merged into a tree of calls, with each function's totals. Amounts are shares of the whole.
import type { Profile, ProfileFrame } from "../../api/profiles";
import type { Work } from "../../base/work";

export interface Tally {
  total: number;
  self: number;
  /** The same in the baseline. */
  baseTotal: number;
  baseSelf: number;
}

export interface Routine extends Tally {
  name: string;
  /** The first of its frames. */
  frame: ProfileFrame;
  /** The last stack that added to its total, so that recursion counts once. */
  countedIn: unknown;
}

export interface CallNode {
  routine: Routine;
  parent?: CallNode;
  /** By name. One that is only in the baseline is left out. */
  children: CallNode[];
  depth: number;
  start: number;
  total: number;
  baseTotal: number;
}

export interface CallTree {
  root: CallNode;
  /** The most self time first, or with a baseline the greatest change of it. */
  routines: Routine[];
  depth: number;
  weightNs: number;
  compared: boolean;
}

export interface TreeOptions {
  baseline?: Profile;
  inverted: boolean;
  tid?: number;
}

const STACKS_PER_STEP = 128;
/** A node with more children than this finds them through a map. */
const FEW_CHILDREN = 8;

/** Stands for the missing outer frames, so that the outermost known one is not taken for a thread's root. */
const TRUNCATED: ProfileFrame = { name: "[truncated]", kind: "root" };

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

const frameName = ({ name, module }: ProfileFrame): string => name ?? `[${module ? baseName(module) : "unknown"}]`;

function newRoutine(name: string, frame: ProfileFrame): Routine {
  return { name, frame, total: 0, self: 0, baseTotal: 0, baseSelf: 0, countedIn: undefined };
}

function newNode(routine: Routine, parent?: CallNode): CallNode {
  return { routine, parent, children: [], depth: parent ? parent.depth + 1 : 0, start: 0, total: 0, baseTotal: 0 };
}

class Builder {
  readonly root = newNode(newRoutine("all", { name: "all", kind: "root" }));
  readonly routines = new Map<string, Routine>();
  readonly #crowded = new Map<CallNode, Map<Routine, CallNode>>();

  /** A function's lines and tiers count as one, and so do its copies in two runs. */
  #routineOf(frame: ProfileFrame): Routine {
    const key = `${frameName(frame)}\n${frame.kind === "native" ? baseName(frame.module ?? "") : ""}`;
    const routine = this.routines.get(key) ?? newRoutine(frameName(frame), frame);
    this.routines.set(key, routine);
    return routine;
  }

  #childOf(node: CallNode, routine: Routine): CallNode {
    const index = node.children.length > FEW_CHILDREN ? this.#crowded.get(node) : undefined;
    const known = index ? index.get(routine) : node.children.find((child) => child.routine === routine);
    if (known) return known;
    const child = newNode(routine, node);
    node.children.push(child);
    index?.set(routine, child);
    if (node.children.length === FEW_CHILDREN + 1)
      this.#crowded.set(node, new Map(node.children.map((child) => [child.routine, child])));
    return child;
  }

  /** Returns the profile's weight. */
  *add(profile: Profile, isBaseline: boolean, { inverted, tid }: TreeOptions): Work<number> {
    const [total, self] = isBaseline ? (["baseTotal", "baseSelf"] as const) : (["total", "self"] as const);
    const stacks = profile.stacks.filter((stack) => isBaseline || tid === undefined || stack.tid === tid);
    const weight = stacks.reduce((sum, stack) => sum + stack.weight_ns, 0);
    const routines: Routine[] = [];
    for (const [index, stack] of stacks.entries()) {
      const share = stack.weight_ns / weight;
      const calls = stack.frames.map((at) => (routines[at] ??= this.#routineOf(profile.frames[at] as ProfileFrame)));
      if (stack.truncated) calls.unshift(this.#routineOf(TRUNCATED));
      const leaf = calls.at(-1);
      if (leaf) leaf[self] += share;
      let node = this.root;
      node[total] += share;
      for (const routine of inverted ? calls.reverse() : calls) {
        node = this.#childOf(node, routine);
        node[total] += share;
        if (routine.countedIn !== stack) routine[total] += share;
        routine.countedIn = stack;
      }
      if (index % STACKS_PER_STEP === 0) yield;
    }
    return weight;
  }
}

/** Gives each node its place, and returns the greatest depth. */
function* layOut(root: CallNode): Work<number> {
  let [depth, count] = [0, 0];
  const waiting = [root];
  for (let node = waiting.pop(); node; node = waiting.pop()) {
    depth = Math.max(depth, node.depth);
    node.children = node.children.filter((child) => child.total > 0);
    node.children.sort((a, b) => (a.routine.name < b.routine.name ? -1 : 1));
    let start = node.start;
    for (const child of node.children) {
      child.start = start;
      start += child.total;
      waiting.push(child);
    }
    if (count++ % 1024 === 0) yield;
  }
  return depth;
}

export function* buildTree(profile: Profile, options: TreeOptions): Work<CallTree> {
  const builder = new Builder();
  const weightNs = yield* builder.add(profile, false, options);
  if (options.baseline) yield* builder.add(options.baseline, true, options);
  const depth = yield* layOut(builder.root);
  const change = (routine: Routine): number => Math.abs(routine.self - routine.baseSelf);
  yield;
  const routines = [...builder.routines.values()].sort((a, b) => change(b) - change(a) || b.total - a.total);
  return { root: builder.root, routines, depth, weightNs, compared: options.baseline !== undefined };
}

export interface Found {
  routines: Set<Routine>;
  /** Of the stacks that have one of them. */
  share: number;
}

export function* findRoutines(tree: CallTree, matcher: RegExp): Work<Found> {
  const found = { routines: new Set(tree.routines.filter(({ name }) => matcher.test(name))), share: 0 };
  const waiting = [tree.root];
  for (let node = waiting.pop(), count = 0; node; node = waiting.pop()) {
    if (found.routines.has(node.routine)) found.share += node.total;
    else for (const child of node.children) waiting.push(child);
    if (count++ % 4096 === 0) yield;
  }
  return found;
}
