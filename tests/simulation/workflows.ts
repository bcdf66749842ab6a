// Random workflows of every form.

export const PROJECT = "default";
export const STATE_FLOW = "states";
export const STATES = ["START.sh", "A.sh", "B.sh", "C.md", "D.md", "E.md"];
/** Each may start those before it, and the state workflow. */
export const STEP_FLOWS = ["leaf", "branch", "trunk"];
/** It may start any of the others. */
export const CODE_FLOW = "code";
/** Only a webhook starts it. */
export const HOOKED_FLOW = "hooked";
export const HOOKED_BODY = { steps: [{ id: "n0", kind: "sleep", ms: 1 }] };
/** The queue of the remote workers, in the simulations that have them. */
export const QUEUE = "build";
/** Some steps name it, in the simulations that have limits. */
export const NAMED_LIMIT = "named";
export const KEYS = ["k1", "k2"];
/** Waits on this event take no parked one. */
export const FRESH_EVENT = "fresh";
export const EVENTS = ["go", FRESH_EVENT];

export const durationMs = (dice) => dice.pick([1, 2000, 45_000, 600_000]);
const effect = (dice) => dice.pick(["at_least_once", "at_most_once"]);
const retry = (dice) => ({ max_attempts: 1 + dice.below(3), initial_ms: dice.pick([0, 1000]) });
const question = (dice) => ({
  kind: "ask",
  question: "Go on?",
  ...dice.chance(0.5) && { timeout_ms: durationMs(dice) },
});

/** A template that reads the result of every node before that of the task, whose id is `n2_...`. */
const resultsBefore = (id, sleeps) =>
  Object.fromEntries(
    Array.from({ length: id[1] }, (_, at) => [`n${at}`, `\${steps.n${at}}`])
      .filter(([id]) => !sleeps.has(id)),
  );

export function randomStepBody(dice, id, hasLimits) {
  const children = [STATE_FLOW, ...STEP_FLOWS.slice(0, STEP_FLOWS.indexOf(id))];
  const sleeps = new Set();
  const common = (id) => ({
    id,
    on_error: dice.pick(["fail_run", "fail_run", "continue"]),
    ...dice.chance(0.1) && { when: { path: "input.absent", op: "exists" } },
  });
  const task = (id) => ({
    ...common(id),
    kind: dice.pick(["task", "agent"]),
    effect: effect(dice),
    input: resultsBefore(id, sleeps),
    ...hasLimits && id[1] % 2 === 0 && { limit: NAMED_LIMIT },
    retry: retry(dice),
    ...dice.chance(0.3) && { step_timeout_ms: dice.pick([20_000, 90_000]) },
  });
  const wait = (event) => ({
    kind: "wait_event",
    event,
    key: dice.pick(KEYS),
    timeout_ms: durationMs(dice),
    accept_parked: event !== FRESH_EVENT,
    on_timeout: dice.pick(["fail", "continue"]),
  });
  const node = (id) =>
    dice.weighted([
      [3, () => task(id)],
      [1, () => (sleeps.add(id), { kind: "sleep", ms: durationMs(dice) })],
      [2, () => wait(dice.pick(EVENTS))],
      [2, () => ({ ...question(dice), on_timeout: dice.pick(["fail", "continue"]) })],
      [2, () => ({ kind: "parallel", branches: dice.some(3, (at) => task(`${id}_${at}`)) })],
      [2, () => ({
        kind: "foreach",
        over: "input.items",
        concurrency: 1 + dice.below(3),
        body: task(`${id}_item`),
      })],
      [1, () => ({ kind: "loop", max_iterations: 1 + dice.below(3), body: task(`${id}_turn`) })],
      [3, () => ({ kind: "subworkflow", definition: dice.pick(children) })],
    ])();
  return {
    steps: dice.some(4, (at) => ({ ...common(`n${at}`), ...node(`n${at}`) })),
    limits: {
      ...dice.chance(0.15) && { max_steps: 1 + dice.below(6) },
      ...dice.chance(0.15) && { max_cost_usd: 0.5 },
      ...dice.chance(0.15) && { run_timeout_ms: 120_000 },
    },
  };
}

/** A function, as stages of calls that it makes together. It throws the failures of some stages. */
export function randomStages(dice, hasLimits) {
  const step = () => ({
    kind: "step",
    retry: retry(dice),
    ...dice.chance(0.4) && { effect: "at_most_once" },
    ...dice.chance(0.2) && { step_timeout_ms: 20_000 },
    ...hasLimits && dice.chance(0.3) && { limit: NAMED_LIMIT },
  });
  const wait = () => ({ event: "go", key: dice.pick(KEYS), timeout_ms: durationMs(dice) });
  const child = () => ({
    definition: dice.pick([STATE_FLOW, STEP_FLOWS[0]]),
    input: { items: [] },
  });
  const call = () =>
    dice.weighted([
      [5, step],
      [1, () => ({ kind: "sleep", ms: durationMs(dice) })],
      [2, () => ({ kind: "wait", ...wait() })],
      [2, () => question(dice)],
      [1, () => ({ kind: "call", ...child() })],
    ])();
  return [0, 1, 2].map((stage) => ({
    calls: dice.some(4, (at) => ({ ...call(), step_key: `c${stage}_${at}` })),
    throws: dice.chance(0.5),
  }));
}

const TAGS = ["goto", "reset", "call", "function", "fork", "join", "sleep", "wait", "ask"];

/** By prompt, its allowed transitions. Each leaves a way to the end. */
export function randomPolicies(dice) {
  const entry = (tag) =>
    tag === "goto" && dice.chance(0.5) ? { tag, target: dice.pick(STATES) } : { tag };
  const policy = () =>
    dice.weighted([
      [1, []],
      [1, [{ tag: "goto", target: STATES[0] }]],
      [5, [...TAGS.filter(() => dice.chance(0.8)), "result"].map(entry)],
    ]);
  return Object.fromEntries(
    STATES.filter((name) => name.endsWith(".md")).map((name) => [name, policy()]),
  );
}

/** What a state says is chosen when it runs, by `randomMove`. */
export function randomStateFiles(dice, policies, { hasLimits, hasWorkers }) {
  const options = STATES.map((name, index) => [
    name,
    {
      effect: effect(dice),
      ...dice.chance(0.5) && { retry: retry(dice) },
      ...hasLimits && index % 2 === 0 && { limit: NAMED_LIMIT },
      ...hasWorkers && dice.chance(0.6) && { queue: QUEUE },
    },
  ]);
  const manifest = {
    state_options: Object.fromEntries(options),
    ...dice.chance(0.5) && { finally: dice.pick(STATES) },
  };
  const textOf = (policy) =>
    policy ? `---\nallowed_transitions: ${JSON.stringify(policy)}\n---\nDo {{input}}` : "true";
  return Object.fromEntries([
    ...STATES.map((name) => [`${STATE_FLOW}/${name}`, textOf(policies[name])]),
    [`${STATE_FLOW}/workflow.yaml`, JSON.stringify(manifest)],
  ]);
}
