// What a run is doing or waiting for, in one sentence, with the command that would unblock it.

import { lineageOf } from "../engine/limits/needs.ts";
import { hasLimits, queuedRunOf } from "../engine/limits/places.ts";
import { heldActivity } from "./limits.ts";
import type { RunActivity } from "../../protocol/replies/console.ts";
import { rfc3339 } from "../base/clock.ts";
import { shellWord } from "../base/text.ts";
import type { Core } from "../core.ts";
import { askOf, type OpenAsk } from "../engine/asks/asks.ts";
import { noWorkerCause, noWorkerFix, noWorkerOfQueue } from "../engine/no_worker.ts";
import { hasCleanedUp } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";

const MAX_QUOTED_CHARS = 160;

/** Where several apply, what needs a person wins, then work in progress, then waits and timers. */
export function activityOf(
  core: Core,
  run: Run,
): RunActivity {
  if (run.status !== "running") return ended(core.store, run);
  const present = presentOf(core, run);
  if (!run.ending) return present;
  // What needs a person keeps its own activity and command.
  const sentence = `Cleaning up, and will end as ${run.ending.status.replace("_", " ")}` +
    (present.step_key === undefined ? "" : `. ${present.sentence}`);
  return ["asking", "waiting", "no_worker"].includes(present.activity)
    ? { ...present, sentence }
    : {
      activity: "cleaning_up",
      sentence,
      step_key: present.step_key,
      until: present.until,
      command: `ray runs cancel ${run.id} --force`,
    };
}

function presentOf(core: Core, run: Run): RunActivity {
  const { store, clock, presence } = core;
  const ofRun = { runId: run.id };
  const wait = store.views.firstWait.get(ofRun);
  const paused = pausedStep(core, run);
  if (wait?.kind === "ask") return { ...asking(askOf(store, wait)), paused };
  if (paused) return { activity: "paused", ...paused };
  const attempt = store.views.liveAttempt.get(ofRun);
  const waiter = !hasLimits(core.runtime.engine)
    ? undefined
    : queuedRunOf(store, lineageOf(store, run)) ??
      (attempt?.blockedBy && store.limitQueues.anyWaiterOfRun.get(ofRun));
  const held = waiter && heldActivity(core, waiter);
  if (held) return held;
  if (attempt) {
    return working(
      core,
      run,
      attempt,
      () => presence.hasWorker(run, attempt.nodeId, clock.nowMs()),
    );
  }
  if (wait) return waiting(wait);
  const timer = store.timers.nextToMove.get(ofRun);
  if (timer) return waitingForTimer(store, run, timer);
  const [child] = describeRun(store, run).currentChildren();
  if (child?.status !== "running") return { activity: "running", sentence: "Running" };
  const inner = activityOf(core, child);
  const sentence = `In ${child.definitionId}: ${inner.sentence}`;
  return { ...inner, step_key: child.parentStepKey, sentence };
}

function pausedStep({ store }: Core, run: Run): RunActivity["paused"] {
  const paused = describeRun(store, run).pausedAgent();
  return paused && {
    sentence: `${paused.id} is paused at ${paused.state}${onWorker(store, run, paused.step_key)}: ${
      firstLine(paused.error ?? "")
    }`,
    command: retryCommand(store, run, paused.step_key),
  };
}

function ended(store: Store, run: Run): RunActivity {
  const note = run.cleanupStatus === "failed"
    ? `. Its clean-up failed: ${firstLine(run.cleanupError ?? "")}`
    : "";
  if (run.status === "succeeded") return { activity: "ended", sentence: `Succeeded${note}` };
  const word = run.status === "failed" ? "Failed" : "Timed out";
  const sentence = run.status === "cancelled"
    ? "Cancelled"
    : `${word}${onWorker(store, run, run.failedStepKey)}: ${firstLine(run.error ?? "")}`;
  return {
    activity: "ended",
    sentence: sentence + note,
    command: retryCommand(store, run),
  };
}

/** The cause of a failure on a `ray worker` often lies in that machine, such as a missing login. */
function onWorker(store: Store, { id: runId }: Run, stepKey = ""): string {
  const { queue, leaseOwner } = store.attempts.latestOfStep.get({ runId, stepKey }) ?? {};
  return queue && leaseOwner ? ` on ${leaseOwner}` : "";
}

function asking(
  { runId, stepKey, question, choices, schema, files, expiresMs }: OpenAsk,
): RunActivity {
  const labels = choices?.map(({ label }) => label).join(", ");
  const flags = [labels && "--choice CHOICE", schema !== undefined && "--value JSON"].filter(
    Boolean,
  );
  return {
    activity: "asking",
    sentence: `Waiting for an answer${labels ? ` (${firstLine(labels)})` : ""}: ${
      firstLine(question)
    }`,
    until: rfc3339(expiresMs),
    step_key: stepKey,
    // `ray runs answer` cannot upload files, so it is not offered where files are needed.
    command: files?.slots.length
      ? undefined
      : `ray runs answer ${runId} ${flags.join(" ") || "TEXT"}`,
  };
}

function waiting({ runId, stepKey, event, key = "", expiresMs }: Wait): RunActivity {
  return {
    activity: "waiting",
    sentence: `Waiting for the event "${firstLine(event)}"${
      key && ` with the key "${firstLine(key)}"`
    }`,
    until: rfc3339(expiresMs),
    step_key: stepKey,
    command: `ray runs signal ${runId} ${shellWord(event)}${key && ` --key ${shellWord(key)}`}`,
  };
}

function working(
  core: Core,
  run: Run,
  live: Attempt,
  hasWorker: () => boolean,
): RunActivity {
  const { store, shutdown, runtime: { remote } } = core;
  const { stepKey, status, executor, kind, leaseOwner, attempt, blockedBy, queue } = live;
  const tried = attempt === 0 ? stepKey : `${stepKey} (attempt ${attempt + 1})`;
  const step = kind === "function" ? "its function" : tried;
  const is = (activity: RunActivity["activity"], sentence: string) => ({
    activity,
    sentence,
    step_key: stepKey,
  });
  const holder = queue ? remote.find(leaseOwner) : undefined;
  // After a restart or a takeover, it is the daemon that was away.
  if (status !== "orphaned" && holder && !holder.identity) {
    const sentence = `Running ${step} on ${firstLine(holder.id)}, which has yet to reconnect`;
    return { ...is("running", sentence), until: rfc3339(holder.lostAtMs) };
  }
  if (status === "orphaned" || holder?.status === "silent") {
    const sentence = `The worker ${firstLine(leaseOwner ?? "")} went silent during ${step}`;
    return { ...is("retrying", sentence), until: rfc3339(holder?.lostAtMs) };
  }
  if (status !== "pending") {
    return is("running", `Running ${step}${leaseOwner ? ` on ${firstLine(leaseOwner)}` : ""}`);
  }
  if (blockedBy === "budget") return is("queued", `${step} waits for its share of the budget`);
  if (queue) return { ...queuedRemotely(core, live, queue, step), step_key: stepKey };
  if (executor === "local") {
    if (shutdown.hasBegun) return is("queued", `${step} is queued until the daemon has restarted`);
    return is(
      "queued",
      `${step} is queued for ${kind === "agent" ? "a turn with the model" : "a free process"}`,
    );
  }
  if (kind === "function" && (run.ending || hasWorker())) {
    const sentence = `Waiting for a worker to ${run.ending ? "clean up" : "go on"}`;
    return is("queued", hasWorker() ? sentence : `${sentence}. ${noWorkerFix(store, run)}`);
  }
  return hasWorker()
    ? is("queued", `${step} is queued for a worker`)
    : noWorker(store, run, stepKey);
}

function queuedRemotely(
  { store, runtime: { remote } }: Core,
  attempt: Attempt,
  queue: string,
  step: string,
): RunActivity {
  if (!remote.serves(queue)) return { activity: "no_worker", sentence: noWorkerOfQueue(queue) };
  const worker = remote.find(store.queue.placement.get(attempt)?.workerId);
  if (!worker) {
    return { activity: "queued", sentence: `${step} is queued for a worker of ${queue}` };
  }
  const sentence = `${step} is queued for ${worker.id}, which has its files`;
  if (worker.status === "serving") return { activity: "queued", sentence };
  if (worker.status === "draining") {
    return { activity: "queued", sentence: `${sentence} and is draining` };
  }
  const until = rfc3339(worker.lostAtMs);
  return { activity: "retrying", sentence: `${sentence} and has gone silent`, until };
}

function noWorker(store: Store, run: Run, stepKey: string): RunActivity {
  const sentence = `${noWorkerCause(run, stepKey)}. ${noWorkerFix(store, run)}`;
  return { activity: "no_worker", sentence, step_key: stepKey };
}

function waitingForTimer(store: Store, run: Run, timer: RunTimer): RunActivity {
  const { stepKey, kind, dueMs } = timer;
  const at = { until: rfc3339(dueMs), step_key: stepKey };
  const last = store.attempts.latestOfStep.get(timer);
  if (!last?.error) return { ...at, activity: "sleeping", sentence: `Sleeping at ${stepKey}` };
  if (last.error.class === "unservable") return noWorker(store, run, stepKey);
  const why = firstLine(last.error.message);
  return kind === "usage_limit"
    ? { ...at, activity: "sleeping", sentence: `${stepKey} is waiting out a usage limit: ${why}` }
    : {
      ...at,
      activity: "retrying",
      sentence: `Retrying ${stepKey} as attempt ${last.attempt + 2}: ${why}`,
    };
}

/** Where a plain retry would be refused, this is the one that repeats nothing. */
function retryCommand(store: Store, run: Run, stepKey = run.failedStepKey ?? ""): string {
  const step = { runId: run.id, stepKey };
  const child = store.runs.childOfStep.get(step);
  if (child && child.status !== "succeeded") return retryCommand(store, child);
  const { mayHaveActed, agentId } = store.attempts.latestOfStep.get(step) ?? {};
  if (hasCleanedUp(run) && !describeRun(store, run).hasProcesses) {
    return `ray runs retry ${run.rootId} --force`;
  }
  if (hasCleanedUp(run) || (mayHaveActed && agentId)) {
    return `ray runs retry ${run.rootId} --goto STATE`;
  }
  return mayHaveActed
    ? `ray runs retry ${run.rootId} --output-json JSON`
    : `ray runs retry ${run.rootId}`;
}

function firstLine(text: string): string {
  const [line = ""] = text.trimStart().slice(0, MAX_QUOTED_CHARS + 1).split("\n");
  return line.length > MAX_QUOTED_CHARS ? `${line.slice(0, MAX_QUOTED_CHARS)}…` : line;
}
