// Names for a pasted list of addresses, such as a crash log's backtrace.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Call, path } from "../../api/client";
import type { Doubts, Resolved, ResolvedSymbol } from "../../api/code";
import { addressText } from "../../base/format";
import { setParameters } from "../../base/place";
import { Form, Submit, useSender } from "../../parts/action";
import { Caution, Failure } from "../../parts/states";

const MOST_ADDRESSES = 1000;

/** With `0x`, or bare and too long to be a frame's number. An offset after `+` is none. */
export function addressesIn(text: string): string[] {
  const found = text.matchAll(/(?<![\w+])(?:0x([0-9a-f]{1,16})|([0-9a-f]{6,16}))(?!\w)/gi);
  return [...found].map(([, prefixed, bare]) => addressText(BigInt(`0x${prefixed ?? bare}`)));
}

export const resolveCall = (process: string, at: string | undefined, addresses: string[]): Call => ({
  method: "POST",
  path: path`v1/processes/${process}/symbols/resolve`,
  query: { at },
  body: { addresses },
});

export const symbolText = ({ name, module, offset }: ResolvedSymbol): string =>
  `${name ?? module}+${addressText(BigInt(offset))}`;

export function CodeDoubts({ doubts }: { doubts?: Doubts }): VNode {
  return (
    <>
      {doubts?.uncertain && <Caution>Changes to the code may be missing from this answer.</Caution>}
      {doubts?.before_horizon && <Caution>This time is before the history begins, so ranges may be missing.</Caution>}
    </>
  );
}

export function Resolver({ process, at }: { process: string; at?: string }): VNode {
  const [text, setText] = useState("");
  const [latest, setLatest] = useState<{ at?: string; addresses: string[]; reply: Resolved }>();
  // At another time, other code may be at those addresses.
  const answer = latest?.at === at ? latest : undefined;
  const found = addressesIn(text);
  const addresses = found.slice(0, MOST_ADDRESSES);
  const sender = useSender<Resolved>((reply) => setLatest({ at, addresses, reply }));
  const call = resolveCall(process, at, addresses);
  return (
    <Form name="Resolve addresses" class="stack" onSubmit={() => void sender.send(call)}>
      <h2>Resolve addresses</h2>
      <textarea
        aria-label="Addresses"
        placeholder="Paste addresses, or a whole backtrace"
        rows={3}
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <Submit label="Resolve" call={call} sender={sender} />
      <Failure error={sender.error} />
      {found.length > MOST_ADDRESSES && <Caution>Only the first {MOST_ADDRESSES} are resolved.</Caution>}
      {answer?.addresses.length === 0 && <Caution>The text has no hexadecimal address.</Caution>}
      <CodeDoubts doubts={answer?.reply} />
      <ol class="results">
        {answer?.reply.symbols.map((symbol, index) => (
          <li key={index}>
            <button type="button" onClick={() => setParameters({ address: answer.addresses[index] })}>
              <span class="muted">{answer.addresses[index]}</span> {symbol ? symbolText(symbol) : "no code here"}
            </button>
          </li>
        ))}
      </ol>
    </Form>
  );
}
