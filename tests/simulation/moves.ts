// What states say: random moves, the text that asks for each, and whether a policy allows it.

import { durationMs, KEYS, STATES } from "./workflows.ts";

const CHATTER = ["", "Done. ", "a < b é😀\n", "<print>note</print>", "<goto", "</result> <b>"];

/** `text` is what it hands on. */
export function randomMove(dice, text) {
  const state = () => dice.pick(STATES);
  const to = () => ({ state: state(), input: text });
  const deadline = () =>
    dice.chance(0.6) && {
      timeoutMs: durationMs(dice),
      ...dice.chance(0.6) && { timeoutNext: state() },
    };
  return dice.weighted([
    [2, () => ({ tag: "goto", ...to() })],
    [1, () => ({ tag: "reset", ...to(), newTask: dice.chance(0.5) })],
    [2, () => ({ tag: dice.pick(["call", "function"]), ...to(), returnState: state() })],
    [3, () => ({
      tag: "fork",
      workers: dice.some(3, to),
      then: dice.chance(0.5) ? { tag: "join", state: state() } : { tag: "goto", ...to() },
    })],
    [1, () => ({ tag: "join", state: state() })],
    [1, () => ({ tag: "sleep", ...to(), forMs: durationMs(dice) })],
    [2, () => ({ tag: "wait", state: state(), event: "go", key: dice.pick(KEYS), ...deadline() })],
    [3, () => ({ tag: "ask", text, next: state(), ...deadline() })],
    [6, () => ({ tag: "result", text })],
  ])();
}

/** Amid other words, with either kind of quotes, and with or without the states' extensions. */
export function spell(dice, move) {
  const { tag, workers, then } = move;
  if (workers) {
    return [...workers.map((to) => ({ tag, ...to })), then].map((one) => spell(dice, one)).join("");
  }
  const name = (state) => state && (dice.chance(0.5) ? state : state.split(".")[0]);
  const quote = dice.pick(['"', "'"]);
  const attributes = Object.entries({
    input: move.input,
    task: move.newTask && "new",
    return: name(move.returnState),
    next: name(move.next),
    for: move.forMs && `${move.forMs}ms`,
    event: move.event,
    key: move.key,
    timeout: move.timeoutMs && `${move.timeoutMs / 1000}s`,
    timeout_next: name(move.timeoutNext),
  }).filter(([, value]) => value).map(([key, value]) => ` ${key}=${quote}${value}${quote}`);
  const content = move.text ?? name(move.state);
  return `${dice.pick(CHATTER)}<${tag}${attributes.join("")}>${content}</${tag}>\n`;
}

/** `policy` is a prompt's list of allowed transitions, and unset for a script. */
export function isAllowed(move, policy) {
  if (!policy) return true;
  if (move.then?.tag === "join" && !isAllowed(move.then, policy)) return false;
  // A prompt rests only where its policy says so, and never times its own way past a gate.
  if (policy.length === 0) return !["join", "sleep", "wait"].includes(move.tag);
  if (move.timeoutNext) return false;
  return policy.some(({ tag, target = move.state }) => tag === move.tag && target === move.state);
}

/** The move that a state with only one way on makes when it names none. */
export function implicitMove(policy) {
  const [{ tag, target } = {}, other] = policy ?? [];
  return target && !other ? { tag, state: target } : undefined;
}

export function inChunks(dice, text) {
  const cuts = [0, ...dice.some(3, () => dice.below(text.length)).sort((a, b) => a - b)];
  return cuts.map((from, at) => text.slice(from, cuts[at + 1]));
}
