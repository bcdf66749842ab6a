// What a run is doing or waiting for, in one sentence, with the command that would unblock it.

import type { RunActivity } from "../../protocol/replies/console.ts";
import { rfc3339 } from "../base/clock.ts";
import { shellWord } from "../base/text.ts";
import { loadAgent, type PutAsk } from "../forms/state/agent.ts";
import type { Attempt } from "../store/attempts.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { RunTimer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";
import { noWorkerCause, noWorkerFix } from "./no_worker.ts";

const MAX_QUOTED_CHARS = 160;

/** Where several apply, what needs a person wins, then work in progress, then waits and timers. */
export function activityOf(
  store: Store,
  run: Run,
  hasWorker: (run: Run, stepKey: string) => boolean,
): RunActivity {
  if (run.status !== "running") return ended(run);
  const ofRun = { runId: run.id };
  const wait = store.console.firstWait.get(ofRun);
  const paused = pausedAgent(store, run);
  if (wait && wait.key === undefined) return { ...asking(wait), paused };
  if (paused) return { activity: "paused", ...paused };
  const attempt = store.console.liveAttempt.get(ofRun);
  if (attempt) return working(store, run, attempt, () => hasWorker(run, attempt.stepKey));
  if (wait) return waiting(wait);
  const timer = store.timers.nextToMove.get(ofRun);
  if (timer) return waitingForTimer(store, run, timer);
  const stepKey = run.cursor?.stepKey ?? "";
  const child = store.runs.childOfStep.get({ ...ofRun, stepKey });
  if (child?.status !== "running") return { activity: "running", sentence: "Running" };
  const inner = activityOf(store, child, hasWorker);
  return { ...inner, step_key: stepKey, sentence: `In ${child.definitionId}: ${inner.sentence}` };
}

function pausedAgent(store: Store, run: Run): RunActivity["paused"] {
  const id = store.agents.anyWithStatus.get({ runId: run.id, status: "paused" })?.id;
  if (id === undefined) return undefined;
  const { place, error = "" } = loadAgent(store, run.id, id);
  return {
    sentence: `${id} is paused at ${place.state}: ${firstLine(error)}`,
    command: retryCommand(run),
  };
}

function ended(run: Run): RunActivity {
  if (run.status === "succeeded") return { activity: "ended", sentence: "Succeeded" };
  const word = run.status === "failed" ? "Failed" : "Timed out";
  const sentence = run.status === "cancelled"
    ? "Cancelled"
    : `${word}: ${firstLine(run.error ?? "")}`;
  return { activity: "ended", sentence, command: retryCommand(run) };
}

function asking({ runId, stepKey, detail, expiresMs }: Wait): RunActivity {
  const { choices, files } = detail as PutAsk;
  const labels = choices?.map(({ label }) => label).join(", ");
  return {
    activity: "asking",
    sentence: `Waiting for an answer${labels ? ` (${firstLine(labels)})` : ""}: ${
      firstLine(String(detail?.question))
    }`,
    until: rfc3339(expiresMs),
    step_key: stepKey,
    // `ray runs answer` cannot upload files, so it is not offered where files are needed.
    command: files?.slots.length
      ? undefined
      : `ray runs answer ${runId} ${labels ? "--choice CHOICE" : "TEXT"}`,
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
  store: Store,
  run: Run,
  { stepKey, status, executor, kind, leaseOwner, attempt }: Attempt,
  hasWorker: () => boolean,
): RunActivity {
  const step = attempt === 0 ? stepKey : `${stepKey} (attempt ${attempt + 1})`;
  const is = (activity: RunActivity["activity"], sentence: string) => ({
    activity,
    sentence,
    step_key: stepKey,
  });
  if (status === "orphaned") {
    return is("retrying", `The worker ${firstLine(leaseOwner ?? "")} went silent during ${step}`);
  }
  if (status !== "pending") {
    return is("running", `Running ${step}${leaseOwner ? ` on ${firstLine(leaseOwner)}` : ""}`);
  }
  if (executor === "local") {
    return is(
      "queued",
      `${step} is queued for ${kind === "agent" ? "a turn with the model" : "a free process"}`,
    );
  }
  return hasWorker()
    ? is("queued", `${step} is queued for a worker`)
    : noWorker(store, run, stepKey);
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
  return kind === "sleep"
    ? { ...at, activity: "sleeping", sentence: `${stepKey} is waiting out a usage limit: ${why}` }
    : {
      ...at,
      activity: "retrying",
      sentence: `Retrying ${stepKey} as attempt ${last.attempt + 2}: ${why}`,
    };
}

function retryCommand({ rootId }: Run): string {
  return `ray runs retry ${rootId}`;
}

function firstLine(text: string): string {
  const [line = ""] = text.trimStart().slice(0, MAX_QUOTED_CHARS + 1).split("\n");
  return line.length > MAX_QUOTED_CHARS ? `${line.slice(0, MAX_QUOTED_CHARS)}…` : line;
}
