// People and their systems: they start, answer, send events and cancel.

import { DAY_MS } from "../../core/base/limits.ts";
import { prepareStart } from "../../core/commands/start.ts";
import { answerAsk } from "../../core/engine/asks/asks.ts";
import { cancelRun } from "../../core/engine/endings.ts";
import { publish, signal } from "../../core/engine/events.ts";
import { getRun } from "../../core/engine/runs.ts";
import { demand } from "./ledger.ts";
import { CODE_FLOW, EVENTS, KEYS, PROJECT, STATE_FLOW, STEP_FLOWS } from "./workflows.ts";

const MAX_ROOTS = 6;

export function createPeople(world) {
  const { dice, clock, ledger, command, unique, rows } = world;
  const asksSeen = [];
  const openAsks = () =>
    rows(`SELECT waits.run_id, event, call_hash FROM waits
      LEFT JOIN permissions ON wait_id = waits.id WHERE key IS NULL ORDER BY waits.id`);
  const openWaits = () =>
    rows("SELECT run_id, event, key FROM waits WHERE key IS NOT NULL ORDER BY id");
  const parents = () =>
    rows(`SELECT parent_id AS id FROM runs WHERE parent_id NOTNULL AND status = 'running'
      ORDER BY ordinal`);

  /** By id, what the start command would have read before it commits. */
  const resolved = new Map();

  async function prepare() {
    const { engine } = world.machine;
    for (const id of [STATE_FLOW, ...STEP_FLOWS, ...world.stages ? [CODE_FLOW] : []]) {
      if (resolved.get(id)?.engine === engine) continue;
      resolved.set(id, { engine, begin: await prepareStart(engine, { project: PROJECT, id }) });
    }
  }

  async function start() {
    if (ledger.rootIds.length - ledger.forks.size >= MAX_ROOTS) return;
    const other = dice.chance(0.4) ? STATE_FLOW : dice.pick(STEP_FLOWS);
    const id = world.stages && dice.chance(0.7) ? CODE_FLOW : other;
    const input = { items: Array(dice.below(5)).fill("item") };
    const limits = { maxCostUsd: dice.pick([undefined, 0.25, 2]) };
    const fields = id === STATE_FLOW ? { limits } : { input };
    const { value: run } = await command(
      `start ${id}`,
      (tx) => resolved.get(id).begin(tx, { ...fields, lineage: { project: PROJECT } }),
    );
    if (run) ledger.rootIds.push(run.id);
  }

  async function answer(ask) {
    const { run_id: runId, event: askId, call_hash: callHash } = ask;
    const text = callHash ? dice.pick(["allow", "allow", "deny", "always"]) : unique("answer");
    asksSeen.push(ask);
    const reply = await command(
      `answer ${askId}`,
      (tx) => answerAsk(tx, runId, askId, { response: text }),
    );
    if (!reply.isAcknowledged) return;
    const [key, call] = [`${runId} ${askId}`, `${runId} ${callHash}`];
    demand(!ledger.answers.has(key), "an ask is answered once", key);
    ledger.answers.set(key, text);
    const times = { allow: 1, always: Infinity }[text];
    if (times) ledger.permits.set(call, (ledger.permits.get(call) ?? 0) + times);
  }

  /** To one run, or with no `run_id` to whoever waits. */
  async function send({ run_id: runId, event, key, eventId = unique("event") }) {
    const sent = { event, eventId, payload: eventId };
    const { value: receipt } = await command(
      `send ${eventId} (${event} ${runId ?? key})`,
      (tx) => runId ? signal(tx, getRun(tx.store, runId), sent) : publish(tx, PROJECT, key, sent),
    );
    if (!receipt) return;
    const isRepeat = ledger.events.has(eventId);
    demand(isRepeat === (receipt.outcome === "duplicate"), "an event is taken once", receipt);
    if (isRepeat) return;
    ledger.events.set(eventId, { ...receipt, event, key, expiresMs: clock.nowMs() + DAY_MS });
  }

  function sendAgain() {
    // A command beside this one may move the clock by minutes.
    const stillMs = clock.nowMs() + DAY_MS / 2;
    const sent = dice.pick([...ledger.events.values()].filter((one) => one.expiresMs > stillMs));
    return sent && send(sent);
  }

  function cancel() {
    const run = dice.pick(
      dice.chance(0.5) ? rows("SELECT id FROM runs ORDER BY ordinal") : parents(),
    );
    const isForced = dice.chance(0.3);
    return run && command(`cancel ${run.id}${isForced ? " by force" : ""}`, (tx) => {
      cancelRun(tx, run.id, isForced);
      const { status, ending } = getRun(tx.store, run.id);
      demand(status !== "running" || (ending && !isForced), "a cancel ends its run", run.id);
    });
  }

  const withAny = (act, items) => items.length > 0 && act(dice.pick(items));
  return {
    prepare,
    start,
    actions: [
      [3, start],
      [3, () => withAny(answer, openAsks())],
      [1, () => withAny(answer, asksSeen)],
      [2, () => send({ event: dice.pick(EVENTS), key: dice.pick(KEYS) })],
      [1, () => withAny(send, openWaits())],
      [1, sendAgain],
      [2, cancel],
    ],
    chores: () => [
      ...openAsks().map((ask) => () => answer(ask)),
      // A signal is refused by a run that waits for its event twice, so those go by their keys.
      ...[...Map.groupBy(openWaits(), ({ run_id, event }) => run_id + event).values()]
        .flatMap((same) => same.length > 1 ? same.map(({ event, key }) => ({ event, key })) : same)
        .map((wait) => () => send(wait)),
    ],
  };
}
