// A run's journal as `ray runs watch` shows it to a person.

import { dollars } from "./output.ts";

type Payload = Record<string, unknown>;

const by = ({ by }: Payload) => by ? ` by ${by}` : "";
const said = (agent: unknown, text: unknown) => `[${agent}] ${String(text).trim()}`;

/** The kinds that are left out are bookkeeping, or repeat one of these. */
const WORDINGS: Record<string, (payload: Payload) => string | undefined> = {
  run_started: (p) => `Started${by(p)}`,
  run_reopened: (p) => `Retried${by(p)}`,
  run_moved: (p) => `Moved to its workflow as it is now${by(p)}`,
  run_cleanup_started: () => "Cleaning up",
  run_ended: (p) =>
    p.status === "succeeded"
      ? "Succeeded"
      : `Ended as ${String(p.status).replace("_", " ")}${by(p)}${p.error ? `: ${p.error}` : ""}`,
  step_started: (p) =>
    `${p.step_key} started${p.attempt ? `, attempt ${Number(p.attempt) + 1}` : ""}`,
  step_finished: (p) => `${p.step_key} finished`,
  step_skipped: (p) => `${p.step_key} was skipped`,
  step_failed: (p) => `${p.step_key} failed: ${p.message}`,
  run_waiting: (p) =>
    p.is_ask
      ? `${p.step_key} waits for an answer`
      : `${p.step_key} waits for "${p.event}"${p.key ? ` with the key "${p.key}"` : ""}`,
  run_resumed: (p) => p.event_id ? `${p.step_key} was resumed${by(p)}` : undefined,
  state_completed: (p) =>
    p.cost_usd
      ? said(
        p.agent_id,
        `${dollars(Number(p.cost_usd))} (run: ${dollars(Number(p.total_cost_usd))})`,
      )
      : undefined,
  print_output: (p) => said(p.agent_id, p.content),
  progress_message: (p) => said(p.agent_id, p.message),
  tool_invocation: (p) => said(p.agent_id, `${p.tool_name} ${p.detail}`),
  agent_resting: (p) => p.until ? said(p.agent_id, `waits until ${p.until}`) : undefined,
  agent_paused: (p) => said(p.agent_id, "is paused"),
  workflow_waiting: () => "Waiting out a usage limit",
};

export function journalLine(
  { kind, payload, at }: { kind: string; payload: unknown; at: string },
): string | undefined {
  const text = WORDINGS[kind]?.(payload as Payload);
  const time = Temporal.Instant.from(at).toZonedDateTimeISO(Temporal.Now.timeZoneId())
    .toPlainTime().toString({ smallestUnit: "second" });
  return text && `${time}  ${text.replaceAll("\n", "\n          ")}`;
}
