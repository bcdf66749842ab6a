// Who did what to a run, from its journal.

import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { RunEvent } from "../../protocol/replies/runs.ts";
import { useResource } from "../api/resource.ts";
import { Section } from "../parts/facts.tsx";
import { When } from "../parts/time.tsx";
import { plain } from "../text/plain.ts";
import { readEvents } from "./journal_rows.ts";

const MAX_SHOWN = 200;

const ACTS: Record<string, (payload: RunEvent["payload"], isFork: boolean) => string> = {
  run_started: (_, isFork) => isFork ? "forked another run to start it" : "started it",
  run_resumed: ({ step_key: stepKey }) => `answered ${stepKey}`,
  message_told: ({ agent_id: agentId }) => `sent a message to ${agentId}`,
  run_reopened: () => "retried it",
  run_moved: () => "moved it to another version",
  run_stopping: () => "asked to cancel it",
  run_cleanup_ended: () => "stopped its clean-up",
  run_ended: () => "cancelled it",
};

export function People(
  { runId, isFork, lastSeq }: { runId: string; isFork: boolean; lastSeq: number },
): JSX.Element | null {
  const page = useResource(
    () => readEvents(runId, { kinds: Object.keys(ACTS).join(), q: '"by":', limit: MAX_SHOWN }),
    [runId],
  );
  useEffect(() => void page.refresh(), [lastSeq]);
  const events = page.data.value?.events.filter(({ payload }) => payload.by) ?? [];
  if (events.length === 0) return null;
  return (
    <Section title="Who did what">
      {events.map(({ seq, kind, payload, at }) => (
        <p key={seq}>
          <b>{plain(String(payload.by))}</b> {plain(ACTS[kind]!(payload, isFork))} <When at={at} />
        </p>
      ))}
      {events.length === MAX_SHOWN && <p class="muted">The journal has the rest.</p>}
    </Section>
  );
}
