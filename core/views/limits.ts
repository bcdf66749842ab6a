// The use of the limits that runs share, and who waits for them.

import { shortDollars } from "../../protocol/limit_text.ts";
import type { RunActivity } from "../../protocol/replies/console.ts";
import type { Limit, LimitUse } from "../../protocol/replies/limits.ts";
import { rfc3339 } from "../base/clock.ts";
import { budgetName, periodEndMs, type SharedLimit } from "../base/shared_limits.ts";
import type { Core } from "../core.ts";
import { allowanceOf, limitOf, type LimitReader, shortageOf } from "../engine/limits/needs.ts";
import { hasLimits } from "../engine/limits/places.ts";
import { awaitedBy } from "../engine/limits/queues.ts";
import { getRun } from "../engine/runs.ts";
import type { LimitQueue, Use, Waiter } from "../store/shared_limits.ts";
import type { Store } from "../store/store.ts";

const MAX_LISTED = 20;
/** Counting stops here, so that a page of runs at the end of a long queue is still quick. */
const MAX_AHEAD = 1000;
const MAX_QUEUES_COUNTED = 50;

export function listLimits(core: Core, project: string): Promise<Limit[]> {
  const reader = readerOf(core);
  return Promise.try(() =>
    reader.config.limits.map((limit) => limitToWire(reader, limit, project))
  );
}

export function hasSharedLimits({ runtime }: Core): Promise<boolean> {
  return Promise.resolve(hasLimits(runtime.engine));
}

/** What a run says while `waiter` holds it. Unset if what it really lacks is a worker. */
export function heldActivity(core: Core, waiter: Waiter): RunActivity | undefined {
  const reader = readerOf(core);
  const { store } = reader;
  const queue = store.limitQueues.byId.one({ id: waiter.queueId });
  if (queue.isUnserved) return undefined;
  const need = awaitedBy(queue);
  const { ahead, isExact } = countAhead(store, queue, waiter);
  const held = {
    activity: "queued",
    step_key: stepKeyOf(store, waiter),
    limit: { name: need.limitName, ahead },
  } as const;
  // During a change, the queue may be that of a limit which the config no longer has.
  const isForMoney = need.kind === "usd" && !core.runtime.engine.limitChange.isUnderWay;
  const until = isForMoney ? rfc3339(shortageOf(reader, need)?.untilMs) : undefined;
  if (until) {
    const limit = limitOf(reader, need);
    const budget = `${budgetName(limit, need.perValue)} (${shortDollars(limit.usd!.amount)})`;
    return { ...held, until, sentence: `The ${budget} is spent, and returns at ${until}` };
  }
  const place = ahead === 0 ? "next in line" : `${ahead}${isExact ? "" : " or more"} ahead`;
  return { ...held, sentence: `Queued for ${need.limitName}, ${place}` };
}

function readerOf({ store, clock, runtime }: Core): LimitReader {
  return { store, config: runtime.engine.config, nowMs: clock.nowMs() };
}

/** Where values take turns, each other queue is served about once for each turn of the waiter's. */
function countAhead({ limitQueues }: Store, own: LimitQueue, { position }: Waiter) {
  const count = (queueId: string, position: number, limit: number) =>
    limitQueues.countBefore.one({ queueId, position, limit }).count;
  const turns = count(own.id, position, MAX_AHEAD);
  const queues = limitQueues.waitingFor.all({ ...own, limit: MAX_QUEUES_COUNTED });
  let ahead = turns;
  let isBefore = true;
  for (const { id, fairKey } of queues) {
    const left = MAX_AHEAD - ahead;
    if (id === own.id) isBefore = false;
    else if (fairKey === own.fairKey) ahead += count(id, position, left);
    else ahead += count(id, Number.MAX_SAFE_INTEGER, Math.min(left, turns + Number(isBefore)));
  }
  const isWhole = queues.length < MAX_QUEUES_COUNTED || (!isBefore && turns === 0);
  return { ahead, isExact: isWhole && ahead < MAX_AHEAD };
}

function limitToWire(reader: LimitReader, limit: SharedLimit, project: string): Limit {
  const { store, nowMs } = reader;
  const { name, runs, steps, rate, usd, timezone, workflows = [], fair_by, per } = limit;
  const of = { limitName: name, project, nowMs };
  const counts = store.limitQueues.countOfLimit.all(of);
  const queued = new Map(counts.map(({ allowance, count }) => [allowance, count]));
  function usesOf(kind: LimitUse["kind"], max: number, uses: Use[]): LimitUse[] {
    const shown = per === undefined
      ? [uses.find(({ perValue }) => perValue === "") ?? { perValue: "", used: 0 }]
      : uses.filter(({ isOfProject }) => isOfProject);
    return shown.map(({ perValue, used }) => ({
      kind,
      per_value: per && perValue,
      used,
      max,
      queued: queued.get(allowanceOf(kind, name, perValue)) ?? 0,
    })).sort((a, b) => b.queued - a.queued || b.used - a.used).slice(0, MAX_LISTED);
  }
  const { uses, startUses, spendUses } = store.limitPlaces;
  return {
    name,
    runs,
    steps,
    rate: rate?.text,
    usd: usd?.amount,
    period: usd?.period,
    timezone: usd && (timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone),
    resets_at: usd && rfc3339(periodEndMs(usd.period, timezone, nowMs)),
    workflows,
    fair_by,
    per,
    uses: [
      runs && usesOf("runs", runs, uses.all({ ...of, kind: "runs" })),
      steps && usesOf("steps", steps, uses.all({ ...of, kind: "steps" })),
      rate && usesOf("rate", rate.starts, startUses.all({ ...of, afterMs: nowMs - rate.windowMs })),
      usd && usesOf("usd", usd.amount, spendUses.all(of)),
    ].flatMap((some) => some || []),
    queued: counts.reduce((sum, { count }) => sum + count, 0),
    queue: firstWaiters(store, of).map((waiter) => {
      const { id, definitionId, title } = getRun(store, waiter.runId);
      return { run_id: id, definition_id: definitionId, title, step_key: stepKeyOf(store, waiter) };
    }),
  };
}

function firstWaiters(
  { limitQueues }: Store,
  of: { limitName: string; project: string },
): Waiter[] {
  return limitQueues.ofLimit.all({ ...of, limit: MAX_LISTED }).flatMap((queue) =>
    limitQueues.waiters.all({ queueId: queue.id, limit: MAX_LISTED }).map((waiter, index) =>
      queue.fairKey
        ? { waiter, turn: index, position: queue.position }
        : { waiter, turn: 0, position: waiter.position }
    )
  ).sort((a, b) => a.turn - b.turn || a.position - b.position).slice(0, MAX_LISTED)
    .map(({ waiter }) => waiter);
}

function stepKeyOf({ limitQueues }: Store, { attemptId: id }: Waiter): string | undefined {
  return id === undefined ? undefined : limitQueues.attempt.one({ id }).stepKey;
}
