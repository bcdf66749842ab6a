// Acts on stored deliveries, one at a time, in the order that they came.
//
// Starting a run reads files, so it cannot share the commit that stores the delivery. Instead each
// rule's run or event is committed with a row that records it. After a crash, or at a retry, the
// delivery is gone through again and the rules that have such a row are passed over.

import { automation } from "../base/actor.ts";
import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { DataError } from "../base/expressions/data_error.ts";
import { type Path, type Reader, render } from "../base/expressions/path.ts";
import { describePredicate, holds, type Predicate } from "../base/expressions/predicate.ts";
import { type Json, textOf } from "../base/json.ts";
import { SENDERS } from "../base/webhooks/senders.ts";
import { type Content, readerOf, type Rule } from "../base/webhooks/webhook.ts";
import { prepareServedStart } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { isTransient, type Tx } from "../engine/engine.ts";
import { isAwaitable, publish } from "../engine/events.ts";
import type { Action, ActionKey, Delivery } from "../store/deliveries.ts";
import { readContent } from "../views/deliveries.ts";

type Settled = Pick<Delivery, "status" | "reason">;
type Act = (tx: Tx) => Omit<Action, keyof ActionKey>;

/** Call once the runtime has started. */
export function startDispatcher(core: Core): AsyncDisposable {
  const { engine } = core.runtime;
  const stopped = new AbortController();
  let dispatching = Promise.resolve();

  async function dispatchAll(): Promise<void> {
    // Storing a large delivery and reading it again each take a while, so requests go between.
    if (core.store.deliveries.firstPending.get()) await yieldToEventLoop();
    while (!stopped.signal.aborted && !core.shutdown.isClosing) {
      const delivery = core.store.deliveries.firstPending.get();
      if (!delivery) return;
      const { id, webhook } = delivery;
      const settled = await dispatch(core, delivery, stopped.signal);
      await engine.commandWithRetry((tx) => {
        tx.store.deliveries.setStatus.run({ id, ...settled });
        tx.announce("deliveries");
      }, stopped.signal);
      if (settled.status !== "failed") continue;
      core.log({
        level: "error",
        event: "delivery_failed",
        message: `Delivery ${id} to ${webhook} is kept, and could not act. ${settled.reason}. ` +
          `To try again: ray webhooks retry ${id}`,
        fields: { delivery_id: id, webhook },
      });
    }
  }

  const wake = () => void (dispatching = dispatching.then(dispatchAll).catch(engine.report));
  engine.topics.listen("delivery_pending", wake);
  wake();
  return {
    [Symbol.asyncDispose]() {
      stopped.abort();
      return dispatching;
    },
  };
}

/** One rule's failure does not hold back the others. */
async function dispatch(core: Core, delivery: Delivery, stopped: AbortSignal): Promise<Settled> {
  const { store, runtime: { engine } } = core;
  const webhook = core.webhooks.find(({ name }) => name === delivery.webhook);
  if (webhook?.project !== delivery.project) {
    return { status: "failed", reason: "The config no longer has this webhook in this project" };
  }
  if (delivery.type && delivery.type === SENDERS[webhook.verify].handshake) {
    return { status: "ignored", reason: "The sender was testing the connection" };
  }
  const content = await readContent(store, delivery.id);
  const isFromBot = SENDERS[webhook.verify].isFromBot?.(content);
  const rules = isFromBot ? webhook.rules.filter(takesBots) : webhook.rules;
  const done = store.deliveries.actionsOf.all(delivery);
  const matched: Rule[] = [];
  const failures: string[] = [];
  const by = automation("webhook", webhook.name);
  for (const rule of rules) {
    const { when, kind, target } = rule;
    const isAlike = (other: Rule | Action) => other.kind === kind && other.target === target;
    try {
      if (when && !holds(when, readerOf(content))) continue;
      const occurrence = matched.filter(isAlike).length;
      matched.push(rule);
      if (done.some((action) => isAlike(action) && action.occurrence === occurrence)) continue;
      const key = { deliveryId: delivery.id, kind, target, occurrence };
      const act = kind === "workflow"
        ? await prepareRun(core, delivery, rule, content)
        : prepareEvent(delivery, rule, content);
      await engine.commandWithRetry(
        (tx) => {
          // It may have been erased meanwhile.
          if (!tx.store.deliveries.byId.get(delivery)) return;
          tx.store.deliveries.insertAction.run({ ...key, ...act(tx) });
          // The audit log takes starts from the journal, which a parked event is not in.
          if (kind === "event") {
            core.tracing.audit.writeWith(tx, {
              action: "publish_event",
              project: delivery.project,
            });
          }
        },
        stopped,
        by,
      );
    } catch (error) {
      // The daemon is stopping, so the delivery stays pending for its next start.
      if (stopped.aborted && isTransient(error)) throw error;
      const verb = kind === "workflow" ? "start" : "publish";
      failures.push(`Cannot ${verb} ${target}: ${explain(error)}`);
    }
  }
  if (failures.length > 0) return { status: "failed", reason: failures.join(". ") };
  if (matched.length + done.length > 0) return { status: "acted" };
  if (isFromBot && rules.length === 0) {
    return { status: "ignored", reason: "A bot caused it, and no rule asks for a bot_id" };
  }
  const conditions = rules.map(({ when = {} }) => describePredicate(when));
  return { status: "ignored", reason: `It does not match: ${conditions.join("; ")}` };
}

function takesBots({ when }: Rule): boolean {
  const reads = ({ path, all = [], any = [] }: Predicate): boolean =>
    path?.endsWith(".bot_id") || [...all, ...any].some(reads);
  return when !== undefined && reads(when);
}

async function prepareRun(
  core: Core,
  { project, userId }: Delivery,
  rule: Rule,
  content: Content,
): Promise<Act> {
  const input = inputOf(rule, content);
  const begin = await prepareServedStart(core, { project, id: rule.target }, input);
  const title = textOf(render(rule.title ?? "", readerOf(content))) || undefined;
  const correlation = userId === undefined ? undefined : { user_id: userId };
  return (tx) => ({
    outcome: "started",
    runId: begin(tx, { input, lineage: { project, correlation, title } }).id,
  });
}

function prepareEvent({ project }: Delivery, rule: Rule, content: Content): Act {
  const key = textOf(render(rule.key ?? "", strictReaderOf(content)));
  if (!isAwaitable(key)) throw new DataError("its key is too long, or is not Unicode text");
  const sent = { event: rule.target, payload: inputOf(rule, content) };
  return (tx) => {
    const eventId = tx.random.hex(32);
    const wait = tx.store.waits.firstToExpire.get({ ...sent, project, key, nowMs: tx.nowMs });
    publish(tx, project, key, { ...sent, eventId });
    return { outcome: wait ? "delivered" : "parked", runId: wait?.runId, eventId };
  };
}

/** A part of the input may be missing, as an issue's text often is, but not the whole of it. */
function inputOf({ input }: Rule, content: Content): Json {
  return render(input, readerOf(content)) ?? render(input, strictReaderOf(content));
}

function strictReaderOf(content: Content): Reader {
  return (path: Path) => {
    const value = readerOf(content)(path);
    if (value === null) throw new DataError(`the delivery has no ${path.join(".")}`);
    return value;
  };
}
