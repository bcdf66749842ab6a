import type { StateEvent } from "../../core/commands/local_run.ts";
import type { WorkspaceSummary } from "../../protocol/replies/runs.ts";
import { dollars, elapsed, paint, sanitize } from "./output.ts";

export interface Detail {
  /** Hides the model's chatter and its tool calls. */
  quiet: boolean;
  verbose: boolean;
}

/** What a person is told of an event, ready for stderr. */
export function progressLine(event: StateEvent, detail: Detail): string | undefined {
  const text = describe(event, detail);
  return text && "agent_id" in event ? `${paint("cyan", `[${event.agent_id}]`)} ${text}` : text;
}

function describe(event: StateEvent, { quiet, verbose }: Detail): string | undefined {
  switch (event.kind) {
    case "state_started":
      return paint("bold", event.state_name);
    case "state_completed": {
      if (event.cost_usd === 0 && !verbose) return undefined;
      const costs = `${dollars(event.cost_usd)} (run: ${dollars(event.total_cost_usd)})`;
      return paint("dim", `  ${elapsed(event.duration_ms)}, ${costs}`);
    }
    case "transition_occurred": {
      const target = event.to_state || (event.transition_type === "ask" ? "a choice" : "done");
      return paint("dim", `  ${event.transition_type} → ${target}`);
    }
    case "agent_spawned":
      return paint("dim", `[${event.new_agent_id}] forked by ${event.parent_agent_id}`);
    case "agent_resting":
      return event.until
        ? paint("dim", `  until ${new Date(event.until).toLocaleString()}`)
        : undefined;
    case "agent_paused": {
      // The event has this name for the failure of any backend.
      const reason = event.reason === "claude_error" ? "backend error" : event.reason;
      return paint("yellow", `  paused (${reason.replace("_", " ")})`);
    }
    case "error_occurred":
      if (!event.is_retryable) return undefined;
      return paint(
        "yellow",
        `  trying again (${event.retry_count} of ${event.max_retries}): ${event.error_message}`,
      );
    case "workflow_waiting": {
      const reset = event.reset_time &&
        `. It resets at ${new Date(event.reset_time).toLocaleString()}`;
      const wait = elapsed(event.wait_seconds * 1000);
      return paint("yellow", `Usage limit reached${reset ?? ""}; trying again in ${wait}`);
    }
    case "progress_message":
      return quiet ? undefined : `  ${sanitize(event.message).trim().replaceAll("\n", "\n    ")}`;
    case "message_delivered":
      return paint("dim", `  was told: ${event.text}`);
    case "tool_invocation":
      return quiet ? undefined : paint("dim", `  ${event.tool_name} ${event.detail}`);
    case "claude_invocation_started":
      if (!verbose) return undefined;
      return paint(
        "dim",
        `  conversation: ${event.is_fork ? "branch of " : ""}${event.session_id || "new"}`,
      );
    case "script_output":
      if (!verbose) return undefined;
      return paint("dim", `  exit ${event.exit_code}\n${event.stdout}${event.stderr}`.trimEnd());
    default:
      return undefined;
  }
}

export function workspaceLine(workspace: WorkspaceSummary): string {
  const { agent_id: agentId, branch, path, kept_because: reason, kept_until: until } = workspace;
  const whose = agentId === "main" ? "Its" : `Agent ${agentId}'s`;
  if (workspace.worker_id) {
    return `${whose} worktree and its branch ${branch} are on the worker ${workspace.worker_id}`;
  }
  if (!path) return `${whose} commits are on the branch ${branch}`;
  const kept = reason ? `. It stays until ${until?.slice(0, 10)}, since ${reason}` : "";
  return `${whose} worktree is ${path}, on the branch ${branch}${kept}`;
}
