import { expect } from "expect";
import { createWorld } from "../support/world.ts";

const ONCE = { "flow/workflow.yaml": "state_options: { START: { effect: at_most_once } }" };
const PROMPT = { "flow/START.md": "---\nallowed_transitions: [{ tag: result }]\n---\nSend them" };
const SENT = "<result>sent</result>";
const NO_TAG = "They are sent, and I forgot the tag";
const limit = (costUsd) => ({ kind: "usage_limit", resetsAtMs: 0, message: "limit", costUsd });
const failure = (permanent, costUsd = 0) => ({ kind: "failed", message: "no", permanent, costUsd });

/** A state that goes wrong in this way at first, and then well. */
const script = (mishap) => ({
  files: { "flow/START.sh": `[ -e ran ] || { touch ran; ${mishap}; exit; }; echo '${SENT}'` },
});
const prompt = (...replies) => ({ files: PROMPT, model: (_, nth) => replies[nth - 1] ?? SENT });
const worldOf = ({ files, model }) => createWorld({ ...ONCE, ...files }, { model });

const MAY_HAVE_ACTED = {
  "a script that is killed": script("kill -9 $$"),
  "a script that ends well with no tag": script("true"),
  "a script that ends well with an unusable RAY_OUTPUT": script('mkdir "$RAY_OUTPUT"'),
  "a script whose tag is refused": script("echo '<reset-workflow>../gone</reset-workflow>'"),
  "a turn that dies": prompt(failure(false)),
  "a turn that spends and then meets a usage limit": prompt(limit(0.5)),
  "a turn that spends and then runs out of credit": prompt(failure(true, 0.5)),
  "a prompt whose reminder dies": prompt(NO_TAG, failure(false)),
  "a prompt whose reminder is turned away": prompt(NO_TAG, failure(true)),
};

for (const [name, state] of Object.entries(MAY_HAVE_ACTED)) {
  Deno.test(`at_most_once: ${name} runs again only by force`, async () => {
    await using world = await worldOf(state);
    const run = await world.start("flow");
    expect((await run.ended()).status).toBe("failed");
    expect((await world.post(`${run.path}/retry`)).body.reason).toBe("outcome_unknown");
    await world.post(`${run.path}/retry`, { force: true });
    expect((await run.ended()).result).toBe("sent");
  });
}

Deno.test("at_most_once: a state that reports its failure, or never begins, needs no force", async () => {
  for (const state of [script("false"), prompt(failure(true))]) {
    await using world = await worldOf(state);
    const run = await world.start("flow");
    expect((await run.ended()).status).toBe("failed");
    await world.post(`${run.path}/retry`);
    expect((await run.ended()).result).toBe("sent");
  }
});

Deno.test("at_most_once: a turn or a reminder that a usage limit turns away waits it out", async () => {
  for (
    const [state, history] of [[prompt(limit(0)), "fresh"], [prompt(NO_TAG, limit(0)), "continue"]]
  ) {
    await using world = await worldOf(state);
    const run = await world.start("flow");
    await run.event("workflow_waiting");
    world.clock.advance(600_000);
    expect([(await run.ended()).result, world.turns.at(-1).history.kind]).toEqual([
      "sent",
      history,
    ]);
  }
});
