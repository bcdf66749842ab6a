// Random limits, and their promises. What is in use is read from runs and attempts, and not from
// the limits' own tables.

import { DAY_MS } from "../../core/base/limits.ts";
import { SharedLimits } from "../../core/base/shared_limits.ts";
import { CLEANUP_KEY } from "./functions.ts";
import { demand } from "./ledger.ts";
import { NAMED_LIMIT, STATE_FLOW, STEP_FLOWS } from "./workflows.ts";

const PASSED = "no limit is passed";
const STARVES = "nothing starves";

/** All but the one that steps name may be gone, or new, after a restart. */
export function randomLimits(dice) {
  const workflows = () =>
    dice.chance(0.5) ? ["*"] : dice.some(2, () => dice.pick([STATE_FLOW, ...STEP_FLOWS]));
  const tables = {
    [NAMED_LIMIT]: { steps: 1 + dice.below(2) },
    model: { steps: 1 + dice.below(3), workflows: workflows(), fair_by: "${workflow}" },
    each: { steps: 2, workflows: workflows(), per: "${workflow}" },
    api: { rate: `${1 + dice.below(3)}/5s`, workflows: workflows() },
    team: { usd: `${dice.pick([0.25, 1])}/day`, timezone: "UTC", workflows: workflows() },
    repo: { runs: 1 + dice.below(3), workflows: workflows() },
    all: { runs: 2 + dice.below(3), workflows: workflows() },
  };
  return SharedLimits.parse(Object.fromEntries(
    Object.entries(tables).filter(([name]) => name === NAMED_LIMIT || dice.chance(0.6)),
  ));
}

export function withOtherNumbers(dice, limits) {
  const other = (number) => number && 1 + dice.below(3);
  return limits.map((limit) => ({ ...limit, steps: other(limit.steps), runs: other(limit.runs) }));
}

/** Call when the limits are new: what is under way by then may be past them. Gives the check. */
export function watchLimits(world) {
  const { rows, clock, limits } = world;
  const isChanging = () => world.machine.engine.limitChange.isUnderWay;
  let wasChanging = isChanging();
  let before = read(rows);
  const { attempts: older, waiters } = before;
  const wasLeased = new Set(older.filter((one) => one.leased_ms !== null).map(({ id }) => id));
  // A run that ends and is retried queues again.
  const keyOf = (run) => `${run.id} ${run.endings}`;
  const wasLive = new Set(
    [...before.runs.values()].filter(({ id }) => !waiters.some((one) => isRunItself(one, id)))
      .map(keyOf),
  );
  const hasBegun = new Set();
  const spent = new Map();
  let day = Math.floor(clock.nowMs() / DAY_MS);

  function checkRuns(limit, { runs, attempts }) {
    for (const { lineage } of attempts.filter((one) => isActive(one) && !one.is_cleanup)) {
      for (const run of lineage) hasBegun.add(keyOf(run));
    }
    const live = [...runs.values()].filter((run) =>
      run.status === "running" && hasBegun.has(keyOf(run)) && covers(limit, [run]) &&
      !limits.some((other) => other.runs && covers(other, run.lineage.slice(1)))
    ).map(keyOf);
    demand(live.length <= limit.runs || live.every((key) => wasLive.has(key)), PASSED, live);
  }

  function checkSteps(limit, under) {
    const executing = under.filter((one) => one.leased_ms !== null && isLive(one));
    const valueOf = ({ lineage }) => limit.per && lineage[0].definition_id;
    for (const same of Map.groupBy(executing, valueOf).values()) {
      const ids = same.map(({ id }) => id);
      demand(ids.length <= limit.steps || ids.every((id) => wasLeased.has(id)), PASSED, ids);
    }
  }

  function checkRate({ rate: { starts, windowMs } }, under) {
    const times = under.filter((one) => one.leased_ms !== null && !wasLeased.has(one.id))
      .map((one) => one.leased_ms).sort((a, b) => a - b);
    demand(times.slice(starts).every((ms, at) => ms - times[at] >= windowMs), PASSED, times);
  }

  function checkSpend(limit, now, isSameDay) {
    const [then, since] = [before, now].map(({ attempts }) => attempts.filter(isUnder(limit)));
    const total = (attempts) => attempts.reduce((sum, one) => sum + one.cost_usd, 0);
    const isHeld = (one) => !one.is_cleanup && (!one.is_script || one.limit_name === limit.name);
    const leases = (attempts) =>
      attempts.filter((one) => one.leased_ms !== null && isHeld(one)).length;
    const was = isSameDay ? spent.get(limit) ?? 0 : 0;
    spent.set(limit, isSameDay ? was + total(since) - total(then) : 0);
    const isSpent = Math.min(was, spent.get(limit)) >= limit.usd.amount;
    demand(!isSpent || leases(since) === leases(then), PASSED, limit);
  }

  function checkQueues({ attempts, waiters }) {
    // Until a change is over, no queue is served, and some are those of the old limits.
    if (isChanging()) return;
    for (const queue of rows(AWAITED)) {
      const [kind, name] = queue.allowance.split(" ");
      const limit = limits.find((one) => one.name === name);
      const isFull = queue.taken >= (kind === "rate" ? limit.rate.starts : limit[kind]);
      demand(queue.has_timer || (kind !== "usd" && isFull), STARVES, queue);
    }
    if (wasChanging) return;
    const stayed = waiters.filter(({ position }) =>
      before.waiters.some((one) => one.position === position)
    );
    for (const { position, queue_id: queueId, attempt_id: id } of before.waiters) {
      if (!attempts.some((one) => one.id === id && isActive(one))) continue;
      const passed = stayed.find((one) => one.queue_id === queueId && one.position < position);
      demand(!passed, STARVES, passed);
    }
  }

  return () => {
    const now = read(rows);
    const today = Math.floor(clock.nowMs() / DAY_MS);
    for (const limit of limits) {
      const under = now.attempts.filter(isUnder(limit)).filter((one) => !one.is_cleanup);
      if (limit.runs) checkRuns(limit, now);
      if (limit.steps) checkSteps(limit, under);
      if (limit.rate) checkRate(limit, under);
      if (limit.usd) checkSpend(limit, now, today === day);
    }
    const leaks = rows(LEAKS);
    demand(leaks.length === 0, "no place leaks", leaks);
    checkQueues(now);
    [before, day, wasChanging] = [now, today, isChanging()];
  };
}

const LEAKS = `
  SELECT run_id, attempt_id FROM limit_places AS place
  WHERE run_id NOT IN (SELECT id FROM runs WHERE status = 'running')
    OR attempt_id IN (SELECT id FROM attempts
      WHERE ended_ms IS NOT NULL OR blocked_by IN ('fan_out', 'budget'))
  UNION ALL SELECT run_id, attempt_id FROM limit_waiters
  WHERE run_id NOT IN (SELECT id FROM runs WHERE status = 'running')
    OR attempt_id IN (SELECT id FROM attempts WHERE ended_ms IS NOT NULL
      OR blocked_by IS NOT 'limit' AND id NOT IN (SELECT attempt_id FROM permissions))
  UNION ALL SELECT id, NULL FROM limit_queues WHERE id NOT IN (SELECT queue_id FROM limit_waiters)`;

const AWAITED = `SELECT allowance,
    (SELECT count(*) FROM limit_places WHERE allowance = queue.allowance) AS taken,
    EXISTS (SELECT 1 FROM timers WHERE kind = 'limit' AND step_key = queue.allowance) AS has_timer
  FROM limit_queues AS queue`;

const RUNS = `SELECT id, parent_id, definition_id, status,
    (SELECT count(*) FROM journal WHERE run_id = runs.id AND kind = 'run_ended') AS endings
  FROM runs ORDER BY ordinal`;

function read(rows) {
  const runs = new Map();
  for (const run of rows(RUNS)) {
    runs.set(run.id, { ...run, lineage: [run, ...runs.get(run.parent_id)?.lineage ?? []] });
  }
  const attempts = rows(`SELECT id, run_id, limit_name, blocked_by, leased_ms, ended_ms,
      coalesce(cost_usd, 0) AS cost_usd,
      agent_id GLOB 'finally*' OR step_key = '${CLEANUP_KEY}' AS is_cleanup,
      kind = 'task' AND executor = 'local' AS is_script,
      id IN (SELECT attempt_id FROM permissions) AS is_asking
    FROM attempts WHERE executor IS NOT NULL AND kind <> 'function'`)
    .map((one) => ({ ...one, lineage: runs.get(one.run_id).lineage }));
  return { runs, attempts, waiters: rows("SELECT * FROM limit_waiters") };
}

const isRunItself = (waiter, runId) => waiter.run_id === runId && waiter.attempt_id === null;
/** A turn gives up its places from when it asks for permission until it is told the answer. */
const isLive = (attempt) => attempt.ended_ms === null && !attempt.is_asking;
const isActive = (attempt) => isLive(attempt) && attempt.blocked_by === null;
const isUnder = (limit) => (one) => one.limit_name === limit.name || covers(limit, one.lineage);
const covers = ({ workflows = [] }, runs) =>
  runs.some((run) => workflows.includes("*") || workflows.includes(run.definition_id));
