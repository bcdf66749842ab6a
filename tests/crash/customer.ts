// A client that sees a run to its end, and remembers all that it was told.

import { expect } from "expect";
import { setTimeout as pause } from "node:timers/promises";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
import { HOOK_SECRET } from "./workflows.ts";

export const FILE_BYTES = 100_000;

/** By kind of customer: its workflow, and the step at which it may fork the finished run. */
export const CUSTOMERS = {
  order: { workflow: "order", forksAt: "END" },
  edit: { workflow: "edit", forksAt: "PUSH", takesText: true },
  batch: { workflow: "batch", forksAt: "close" },
  remote: { workflow: "remote", takesText: true },
  code: { workflow: "refund", forksAt: "close" },
  parent: { workflow: "parent" },
  webhook: { workflow: "batch" },
  cancelled: { workflow: "order" },
};

/** The first of each kind forks its run and does not cancel it, so that a short test has them all. */
export async function order(load, kind) {
  const { daemon, dice, stories } = load;
  const { workflow = kind, forksAt, takesText } = CUSTOMERS[kind] ?? {};
  const isFirst = !load.kindsSeen.has(kind);
  load.kindsSeen.add(kind);
  const name = crypto.randomUUID();
  const input = takesText ? name : { name, items: [1, 2, 3] };
  const start = { definition_id: workflow, idempotency_key: name, input };
  const id = kind === "webhook"
    ? await deliver(daemon, input)
    : accepted(await daemon.post("/runs", start)).run_id;
  const story = { ...newStory(id), name, kind, workflow, uploads: [] };
  stories.push(story);
  const mayCancel = !isFirst && dice.chance(0.15);
  // An order cannot end within two looks.
  const cancelsAtLook = kind === "cancelled" ? 2 : mayCancel ? 1 + dice.below(4) : 0;
  await follow(load, story, cancelsAtLook);
  if (!forksAt || story.isCancelled || !isFirst && dice.chance(0.8)) return;

  const request = { at: forksAt, idempotency_key: `fork of ${name}` };
  const { run_id: forkId } = accepted(await daemon.post(`/runs/${id}/fork`, request));
  const fork = { ...story, ...newStory(forkId), isFork: true };
  stories.push(fork);
  await follow(load, fork, 0);
}

const newStory = (id) => ({ id, forces: 0, journal: [], answered: new Set(), allowed: new Set() });

function accepted({ status, body }) {
  if (status === 404) throw new Error(`This was acknowledged, and is gone: ${body.error}`);
  expect({ status, body }).toMatchObject({ status: 200 });
  return body;
}

/** Sends it twice, and gives the id of the run that it starts. */
async function deliver(daemon, body) {
  const headers = { authorization: `Bearer ${HOOK_SECRET}`, "idempotency-key": body.name };
  const send = async () =>
    accepted(await daemon.withRetry((api) => api.post("/hooks/shop", body, headers)));
  const { delivery_id: id } = await send();
  for (;; await pause(20)) {
    const { status, actions } = accepted(await daemon.get(`/deliveries/${id}`));
    if (status === "pending") continue;
    expect(await send()).toEqual({ outcome: "duplicate", delivery_id: id });
    expect(actions).toMatchObject([{ outcome: "started" }]);
    return actions[0].run_id;
  }
}

async function follow({ daemon, dice }, story, cancelsAtLook) {
  const { id, name, workflow } = story;
  const get = async (path) => accepted(await daemon.get(path));

  async function sendEvent(key) {
    const event = { event: "go", key, event_id: name, payload: name };
    accepted(await daemon.post("/events", event));
    expect((await daemon.post("/events", event)).body.outcome).toBe("duplicate");
    story.hasSentEvent = true;
  }

  function answerOf(askId) {
    if (workflow === "agent") return story.allowed.add(askId) && [{ choice: "allow" }];
    if (!story.orderId) return [{ response: "yes" }];
    const label = `try${story.uploads.length}`;
    story.uploads.push(label);
    const parts = ["a", "b"].map((part) => ["file", `${label}${part}`, "x".repeat(FILE_BYTES)]);
    return [trickle(formBytes(parts, label)), FORM_HEADERS];
  }

  async function answer({ run_id: runId, event: askId }) {
    if (story.answered.has(askId)) {
      throw new Error(`The answer to ${askId} was acknowledged, and is gone`);
    }
    const path = `/v1/api/runs/${runId}/asks/${askId}`;
    const reply = await daemon.once((api) => api.post(path, ...answerOf(askId)));
    // A request for permission is withdrawn if its turn ends.
    if (!reply || workflow === "agent" && reply.status === 404) return;
    accepted(reply);
    story.answered.add(askId);
  }

  async function force(error) {
    expect(error).toContain("outcome is unknown");
    expect((await daemon.post(`/runs/${id}/retry`, {})).status).toBe(409);
    story.forces++;
    const reply = await daemon.once((api) => api.post(`/v1/api/runs/${id}/retry`, { force: true }));
    expect(reply?.status ?? 200).toBe(200);
  }

  async function attend(own) {
    if (workflow === "order") story.orderId = id;
    if (workflow === "parent") story.orderId ??= await childOf(id, get);
    const { waits } = (story.orderId ?? id) === id ? own : await get(`/runs/${story.orderId}`);
    const ask = waits.find(({ prompt }) => prompt);
    if (ask) await answer(ask);
    const key = ["batch", "refund"].includes(workflow) ? name : story.orderId;
    // Early or late, so that it is sometimes parked and sometimes delivered.
    const isDue = waits.some(({ event }) => event === "go") || dice.chance(0.1);
    if (key && !story.hasSentEvent && isDue) await sendEvent(key);
    return ask || key && isDue;
  }

  // Reading the journal is cheap, so the run itself is read only when that has grown.
  for (let looks = 0, isIdle = false;; await pause(isIdle ? 100 : 30)) {
    const { events } = await get(`/runs/${id}/events?after=${story.journal.length - 1}`);
    story.journal.push(...events);
    if (isIdle && events.length === 0 && workflow !== "parent") continue;
    const detail = await get(`/runs/${id}`);
    const { status, error } = detail.run;
    if (status === "succeeded" || status === "cancelled") return;
    isIdle = false;
    if (status !== "running") await force(error);
    else if (++looks === cancelsAtLook) {
      // The run may have ended first, or be cleaning up after another ending.
      await daemon.post(`/runs/${id}/cancel`);
      const { events } = await get(`/runs/${id}/events`);
      const ending = events.findLast(({ kind }) => /^run_(stopping|ended|reopened)$/.test(kind));
      if (!ending || ending.kind === "run_reopened") {
        throw new Error(`The cancel of ${id} was acknowledged, and is gone`);
      }
      story.isCancelled = ending.payload.status === "cancelled";
    } else isIdle = story.isCancelled || !await attend(detail);
  }
}

async function childOf(id, get) {
  const { runs } = await get("/runs?definition_id=order&status=running");
  return runs.find((run) => run.parent_run_id === id)?.run_id;
}

/** Slowly, so that kills fall inside uploads. */
function trickle(bytes) {
  return ReadableStream.from(async function* () {
    for (let at = 0; at < bytes.length; at += FILE_BYTES / 2) {
      yield bytes.subarray(at, at + FILE_BYTES / 2);
      await pause(10);
    }
  }());
}
