// A client that sees one run after another to its end, and remembers all that it was told.

import { expect } from "expect";
import { setTimeout as pause } from "node:timers/promises";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";

export const FILE_BYTES = 100_000;

export async function order(load, definition) {
  while (!load.isCalm) await followRun(load, definition);
}

async function followRun({ daemon, stories }, definition) {
  const get = async (path) =>
    (await daemon.commandWithRetry((api) => api.get(`/v1/api${path}`))).body;
  const post = (path, body) => daemon.commandWithRetry((api) => api.post(`/v1/api${path}`, body));
  const name = crypto.randomUUID();
  const input = { name, items: [1, 2, 3] };
  const started = await post("/runs", { definition_id: definition, idempotency_key: name, input });
  expect(started.status).toBe(200);
  const { run_id: id } = started.body;
  const story = { id, name, definition, forces: 0, uploads: [], journal: [], isCancelled: false };
  if (definition === "order") story.stateRunId = id;
  stories.push(story);

  async function sendEvent(key) {
    const event = { event: "go", key, event_id: name, payload: name };
    expect((await post("/events", event)).status).toBe(200);
    expect((await post("/events", event)).body.outcome).toBe("duplicate");
    story.hasSentEvent = true;
  }

  async function answer({ run_id: runId, event: askId }) {
    expect(story.answered).toBeUndefined();
    const label = `try${story.uploads.length}`;
    story.uploads.push(label);
    const parts = ["a", "b"].map((part) => ["file", `${label}${part}`, "x".repeat(FILE_BYTES)]);
    const reply = await daemon.once((api) =>
      api.post(`/runs/${runId}/asks/${askId}`, trickle(formBytes(parts, label)), FORM_HEADERS)
    );
    if (!reply) return;
    expect(reply).toMatchObject({ status: 200 });
    story.answered = label;
  }

  async function force(error) {
    expect(error).toContain("outcome is unknown");
    expect((await post(`/runs/${id}/retry`, {})).status).toBe(409);
    story.forces++;
    const reply = await daemon.once((api) => api.post(`/v1/api/runs/${id}/retry`, { force: true }));
    expect(reply?.status ?? 200).toBe(200);
  }

  const cancelsAtLook = Math.random() < 0.1 ? Math.ceil(Math.random() * 5) : 0;
  for (let looks = 1;; looks++) {
    const { run } = await get(`/runs/${id}`);
    const { events } = await get(`/runs/${id}/events?after=${story.journal.length - 1}`);
    story.journal.push(...events);
    if (run.status === "succeeded" || story.isCancelled) return;
    if (run.status !== "running") await force(run.error);
    else if (looks === cancelsAtLook) {
      story.isCancelled = (await post(`/runs/${id}/cancel`)).body.status === "cancelled";
    } else {
      if (definition === "parent") story.stateRunId ??= await childOf(id, get);
      const key = definition === "batch" ? name : story.stateRunId;
      const { waits } = await get(`/runs/${story.stateRunId ?? id}`);
      const ask = waits.find(({ prompt }) => prompt);
      if (ask) await answer(ask);
      // Early or late, so that it is sometimes parked and sometimes delivered.
      if (key && !story.hasSentEvent && Math.random() < 0.3) await sendEvent(key);
    }
    await pause(40);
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
