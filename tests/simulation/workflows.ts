// Random workflows of both forms.

export const PROJECT = "default";
export const STATE_FLOW = "states";
export const STATES = ["START.sh", "A.sh", "B.sh", "C.md", "D.md", "E.md"];
/** Each may start those before it, and the state workflow. */
export const STEP_FLOWS = ["leaf", "branch", "trunk"];
export const KEYS = ["k1", "k2"];
/** Waits on this event take no parked one. */
export const FRESH_EVENT = "fresh";
export const EVENTS = ["go", FRESH_EVENT];

const durationMs = (dice) => dice.pick([1, 2000, 45_000, 600_000]);
const effect = (dice) => dice.pick(["at_least_once", "at_most_once"]);
const retry = (dice) => ({ max_attempts: 1 + dice.below(3), initial_ms: dice.pick([0, 1000]) });

export function randomStepBody(dice, id) {
  const children = [STATE_FLOW, ...STEP_FLOWS.slice(0, STEP_FLOWS.indexOf(id))];
  const common = (id) => ({
    id,
    on_error: dice.pick(["fail_run", "fail_run", "continue"]),
    ...dice.chance(0.1) && { when: { path: "input.absent", op: "exists" } },
  });
  const task = (id) => ({
    ...common(id),
    kind: dice.pick(["task", "agent"]),
    effect: effect(dice),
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
      [1, () => ({ kind: "sleep", ms: durationMs(dice) })],
      [2, () => wait(dice.pick(EVENTS))],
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

/** The states hold nothing: what each does is chosen when it runs, by `randomMove`. */
export function randomStateFiles(dice) {
  const options = STATES.map((name) => [
    name,
    { effect: effect(dice), ...dice.chance(0.5) && { retry: retry(dice) } },
  ]);
  return Object.fromEntries([
    ...STATES.map((name) => [`${STATE_FLOW}/${name}`, "true"]),
    [`${STATE_FLOW}/workflow.yaml`, JSON.stringify({ state_options: Object.fromEntries(options) })],
  ]);
}

export function randomMove(dice, text) {
  const state = () => dice.pick(STATES);
  const to = () => ({ state: state(), input: text });
  const deadline = () =>
    dice.chance(0.6) && {
      timeout: { text: "a while", durationMs: durationMs(dice) },
      ...dice.chance(0.6) && { timeoutNext: state() },
    };
  const rest = (fields) => ({ kind: "rest", rest: { next: state(), ...fields } });
  const worker = () => ({ to: to(), name: "w", inheritTask: false, attributes: {} });
  return dice.weighted([
    [2, () => ({ kind: "goto", to: to() })],
    [1, () => ({ kind: "reset", to: to(), newTask: dice.chance(0.5) })],
    [2, () => ({ kind: dice.pick(["call", "function"]), to: to(), returnState: state() })],
    [3, () => ({
      kind: "fork",
      workers: dice.some(3, worker),
      next: to(),
      multi: true,
      joins: dice.chance(0.5),
    })],
    [1, () => rest({ kind: "join" })],
    [1, () => rest({ kind: "sleep", durationMs: durationMs(dice), input: text })],
    [2, () => rest({ kind: "wait", event: "go", key: dice.pick(KEYS), ...deadline() })],
    [3, () => ({ kind: "ask", ask: { question: text, next: state(), ...deadline() } })],
    [6, () => ({ kind: "result", payload: text })],
  ])();
}
