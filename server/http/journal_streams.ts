import type { Core } from "../../core/core.ts";
import { followEvents } from "../../core/views/journal.ts";
import { findRun } from "../../core/views/runs.ts";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import type { Call } from "./route.ts";

/** Makes streams of a run's journal in one format. `render` gives an event's frame, or "". */
export function journalStreamer(
  render: (event: RunEvent) => string,
  options: { hearsNotices: boolean },
): (call: Call, runId: string, after: number) => Promise<Response> {
  // Streams share their pages, so each page is rendered once.
  const rendered = new WeakMap<RunEvent[], Uint8Array>();

  async function* frames(core: Core, runId: string, after: number, closing: AbortSignal) {
    for await (const page of followEvents(core, runId, after, closing)) {
      const bytes = rendered.get(page) ?? new TextEncoder().encode(page.map(render).join(""));
      rendered.set(page, bytes);
      if (bytes.length > 0) yield bytes;
    }
  }

  /** Whether the run has ended, and nothing past `after` has a frame in this format. */
  async function isFinished(core: Core, runId: string, after: number): Promise<boolean> {
    if ((await findRun(core, runId))?.status === "running") return false;
    for await (const _ of frames(core, runId, after, AbortSignal.abort())) return false;
    return true;
  }

  // A browser's EventSource connects again after every close, until it gets a 204.
  return async ({ core, daemon }, runId, after) =>
    after >= 0 && await isFinished(core, runId, after)
      ? new Response(null, { status: 204 })
      : daemon.streams.open((closing) => frames(core, runId, after, closing), options);
}
