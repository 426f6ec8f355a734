// Asks for the token.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { asApiError, signIn } from "../api/client";
import { Form } from "../parts/action";

/** Undefined if the server took the token; else what to tell the user. */
export async function trySignIn(token: string): Promise<string | undefined> {
  try {
    return void (await signIn(token));
  } catch (thrown) {
    const error = asApiError(thrown);
    return error.status === 401 ? "That token was not accepted." : error.message;
  }
}

export function SignIn({ linkProblem }: { linkProblem?: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState(linkProblem);
  useEffect(() => input.current?.focus(), []);
  const onSubmit = (): void => void trySignIn(input.current?.value.trim() ?? "").then(setProblem);
  return (
    <main class="sign-in">
      <Form name="Sign in" class="panel stack" onSubmit={onSubmit}>
        <h1 class="brand">Ringside</h1>
        <label for="token">
          Paste the token that <code>ringside token</code> prints
        </label>
        <input
          id="token"
          ref={input}
          type="password"
          autocomplete="off"
          required
          aria-invalid={problem !== undefined}
          aria-describedby="token-problem"
        />
        <p id="token-problem" class="failure" role="alert">
          {problem}
        </p>
        <button type="submit" class="primary">
          Sign in
        </button>
      </Form>
    </main>
  );
}
