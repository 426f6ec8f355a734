// One profile: how far it can be trusted, its flame graph, and its top functions.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Profile } from "../../api/profiles";
import { countOf, countText, durationText, shareText } from "../../base/format";
import { setParameters, usePlace } from "../../base/place";
import { matcherFor } from "../../base/search";
import { useWork, type Work } from "../../base/work";
import { Checkbox, Facts, Legend, Search, Select } from "../../parts/fields";
import { Caution, Empty, Loading } from "../../parts/states";
import { Surface } from "../../parts/surface";
import { TopFunctions } from "./functions";
import { CHANGE_LEGEND, FlameScene, KIND_LEGEND } from "./scene";
import { baseName, buildTree, type CallTree, type Found, findRoutines } from "./tree";

const LISTED_REGIONS = 5;

function* search(tree: CallTree | undefined, text: string): Work<Found | undefined> {
  return tree && text ? yield* findRoutines(tree, matcherFor(text)) : undefined;
}

function Quality({ profile, tree }: { profile: Profile; tree?: CallTree }): VNode {
  const { samples, lost, truncated_samples, uncertain_samples, resolved_share, unresolved, sampler } = profile;
  const regions = unresolved.slice(0, LISTED_REGIONS).map(({ module, start }) => (module ? baseName(module) : start));
  const alarming = (count: number): VNode | false => count > 0 && <span class="alarming">{countText(count)}</span>;
  return (
    <Facts
      across
      facts={[
        ["Samples", countText(samples)],
        [profile.mode === "wall" ? "Thread time" : "CPU time", tree && durationText(tree.weightNs)],
        [
          "Named",
          <span key="named" title={regions.length > 0 ? `No name in ${regions.join(", ")}` : undefined}>
            {shareText(resolved_share)}
          </span>,
        ],
        ["Lost", alarming(lost)],
        ["Cut short", alarming(truncated_samples)],
        ["Names in doubt", alarming(uncertain_samples)],
        ["Sampler", sampler],
      ]}
    />
  );
}

export function ProfileResult(props: { profile: Profile; baseline?: Profile; running: boolean }): VNode {
  const { profile, baseline } = props;
  const { search: text = "", inverted, thread = "" } = usePlace().parameters;
  const [scene] = useState(() => new FlameScene());
  const [, redraw] = useState({});
  const options = { baseline, inverted: Boolean(inverted), tid: thread ? Number(thread) : undefined };
  const tree = useWork(() => buildTree(profile, options), [profile, baseline, inverted, thread]);
  const found = useWork(() => search(tree, text), [tree, text]);
  if (tree) scene.show(tree);
  scene.found = found;
  if (profile.samples === 0) {
    if (props.running) return <Loading>Waiting for the first samples…</Loading>;
    return (
      <Empty title="No samples">
        <p>
          {profile.warnings[0] ?? "The process did not run in that time. A wall-clock profile shows where it waits."}
        </p>
      </Empty>
    );
  }

  function startOver(changes: Record<string, string | undefined>): void {
    scene.reset();
    setParameters(changes, { replace: true });
    redraw({});
  }
  const threads = profile.threads.map(
    ({ tid, name }) => [String(tid), name ? `${name} (${tid})` : String(tid)] as const,
  );
  return (
    <>
      {profile.warnings.map((warning) => (
        <Caution key={warning}>{warning}</Caution>
      ))}
      <div class="toolbar">
        <Search
          label="Find a function"
          value={text}
          onChange={(search) => setParameters({ search }, { replace: true })}
        />
        <span role="status" class={found ? undefined : "unseen"}>
          {found && `${countOf(found.routines.size, "function")}, in ${shareText(found.share)} of the time`}
        </span>
        <Select
          label="Thread"
          value={thread}
          choices={[["", "All"], ...threads]}
          onChange={(thread) => startOver({ thread })}
        />
        <Checkbox
          label="Inverted"
          value={Boolean(inverted)}
          onChange={(on) => startOver({ inverted: on ? "1" : undefined })}
        />
        <button type="button" onClick={() => startOver({})}>
          Show all
        </button>
        <span class="pushed">
          <Quality profile={profile} tree={tree} />
        </span>
      </div>
      {tree ? (
        <div class="split">
          <div class="panel fill">
            <Legend swatches={tree.compared ? CHANGE_LEGEND : KIND_LEGEND} />
            <Surface scene={scene} label="Flame graph" keys="Click a call to widen it; the arrows walk the tree." />
          </div>
          <TopFunctions tree={tree} found={found} />
        </div>
      ) : (
        <Loading />
      )}
    </>
  );
}
