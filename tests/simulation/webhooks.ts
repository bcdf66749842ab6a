// A sender that repeats its deliveries, and the real dispatcher, whose commands wait for their turn.
// So a restart may come between a delivery's two rules.

import { setImmediate } from "node:timers/promises";
import { yieldToEventLoop } from "../../core/base/event_loop.ts";
import { receiveDelivery } from "../../core/commands/deliveries.ts";
import { startDispatcher } from "../../core/services/dispatcher.ts";
import { demand } from "./ledger.ts";
import { HOOKED_FLOW, PROJECT } from "./workflows.ts";

const MAX_DELIVERIES = 4;
const ONCE = "a delivery acts once";
const WEBHOOK = {
  name: "hook",
  verify: "token",
  secret: "secret",
  project: PROJECT,
  rules: [
    { kind: "event", target: "hooked", key: "${body.id}", input: "" },
    { kind: "workflow", target: HOOKED_FLOW, input: "${body.id}" },
  ],
};

/** Neither the sender nor the dispatcher reads a file. The dispatcher yields once, by a timer. */
async function reachCommands() {
  await setImmediate();
  await yieldToEventLoop();
  await setImmediate();
}

export function createWebhooks(world) {
  const { dice, clock, ledger, command, rows } = world;
  const stored = new Set();
  /** Commands that wait for their turn. Each stays until it has been acknowledged. */
  let held = [];
  let core;

  const hold = (name, onAcknowledged) => (decide) =>
    new Promise((resolve) => held.push({ name, decide, resolve, onAcknowledged }));

  async function giveNext() {
    const next = held.shift();
    if (!next) return;
    const { isAcknowledged, value, refusal } = await command(next.name, next.decide);
    demand(!refusal, ONCE, refusal?.message);
    if (!isAcknowledged) return held.unshift(next);
    next.onAcknowledged?.(value);
    next.resolve(value);
    await reachCommands();
  }

  function send(id) {
    const command = hold(`deliver ${id}`, ({ outcome }) => {
      demand((outcome === "duplicate") === stored.has(id), ONCE, [id, outcome]);
      stored.add(id);
    });
    const headers = { authorization: `Bearer ${WEBHOOK.secret}`, "idempotency-key": id };
    receiveDelivery(
      { clock, runtime: { engine: { command } } },
      WEBHOOK,
      { headers, bytes: new Uint8Array() },
      () => ({ id }),
    ).catch((error) => ledger.faults.push(error));
  }

  const isPending = () => rows("SELECT 1 FROM deliveries WHERE status = 'pending'").length > 0;

  return {
    async prepare(isCalm) {
      if (!core) {
        const { engine } = world.machine;
        core = {
          store: engine.store,
          runtime: { engine: { ...engine, commandWithRetry: hold("dispatch") } },
          webhooks: [WEBHOOK],
          shutdown: {},
          tracing: { audit: { writeWith() {} } },
          log: ({ message }) => ledger.faults.push(new Error(`${ONCE}: ${message}`)),
        };
        startDispatcher(core);
      } else if (!isCalm && dice.chance(0.1)) send(`delivery-${dice.below(MAX_DELIVERIES)}`);
      else return;
      await reachCommands();
    },
    forget: () => void ([held, core] = [[], undefined]),
    actions: [[5, giveNext]],
    chores: () => [giveNext],
    isBusy: isPending,
    checkAtEnd() {
      const started = rows(
        `SELECT value_json ->> '$' AS id FROM runs JOIN run_values ON run_id = runs.id
        WHERE definition_id = '${HOOKED_FLOW}' AND name = 'input'`,
      ).map(({ id }) => id);
      demand(started.sort().join() === [...stored].sort().join(), ONCE, started);
    },
  };
}
