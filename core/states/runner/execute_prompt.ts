import type { Backend, TurnEvent, TurnResult } from "../../executors/backend.ts";
import type { JsonObject } from "../../json.ts";
import { KiB } from "../../limits.ts";
import { historyOf, saveAgent } from "../agent.ts";
import { goOnIn } from "../interpreter/conversation.ts";
import { PrintScanner } from "../language/print_scanner.ts";
import { reminderPrompt } from "../language/reminder.ts";
import { scanTags } from "../language/tag_scanner.ts";
import { render } from "../language/template.ts";
import type { PromptState } from "../scopes/scope.ts";
import {
  type Execution,
  INTERRUPTED,
  printEvents,
  silenceMessage,
  type Step,
  type StepReport,
} from "./step.ts";
import { ToolCalls } from "./tool_calls.ts";
import { templateVariables } from "./variables.ts";

/** A larger message, such as a tool's result with an image, is whole only in the debug file. */
const MAX_JOURNALLED_MESSAGE_CHARS = 1024 * KiB;

const CUT_SHORT_NOTE = "Your last turn was interrupted before it finished. " +
  "Go on from where you were, without redoing what is done. The task again:\n\n";

export async function executePrompt(
  execution: Execution,
  state: PromptState,
  backend: Backend,
  options: JsonObject,
): Promise<StepReport> {
  const { step, slot, context } = execution;
  const prints = new PrintScanner();
  const tools = new ToolCalls(execution);
  const result = await backend.runTurn(slot, {
    ...context,
    prompt: promptFor(step, state),
    history: historyOf(step.agent),
    model: state.model ?? step.settings.model,
    effort: state.effort ?? step.settings.effort,
    skipPermissions: step.settings.skipPermissions,
    maxCostUsd: step.maxCostUsd,
    options,
  }, (event) => observe(execution, prints, tools, event));
  const { costUsd, usage, conversation } = result;
  return { outcome: await outcomeOf(execution, result), turn: { costUsd, usage, conversation } };
}

function promptFor(step: Step, state: PromptState): string {
  const { reminder, cutShort } = step.agent.progress ?? {};
  const rendered = render(state.body, templateVariables(step));
  const prompt = reminder ? reminderPrompt(rendered, state.policy, reminder.problem) : rendered;
  return cutShort ? CUT_SHORT_NOTE + prompt : prompt;
}

function observe(
  execution: Execution,
  prints: PrintScanner,
  tools: ToolCalls,
  event: TurnEvent,
) {
  const { step, journal } = execution;
  const { agent, attempt } = step;
  const from = { agent_id: agent.id };
  switch (event.kind) {
    case "text":
      execution.showLive(event.text);
      return journal(printEvents(step, prints.push(event.text)));
    case "progress":
      return journal([{ kind: "progress_message", ...from, message: event.text }]);
    case "tool_call":
      return journal(tools.begin(event));
    case "tool_result":
      return journal(tools.end(event));
    case "message": {
      const fits = JSON.stringify(event.message).length <= MAX_JOURNALLED_MESSAGE_CHARS;
      return journal([{
        kind: "claude_stream_output",
        ...from,
        state_name: agent.place.state,
        step_number: agent.counts.steps,
        json_object: fits ? event.message : { type: event.message.type, truncated: true },
      }]);
    }
    case "spending":
      // If this turn is killed, the next goes on in its conversation, whose total holds its cost.
      return execution.whileLive((tx) =>
        saveAgent(tx.store, attempt.runId, goOnIn(agent, event.conversation))
      );
  }
}

async function outcomeOf(execution: Execution, turn: TurnResult): Promise<StepReport["outcome"]> {
  switch (turn.kind) {
    case "answered":
      return await execution.read({ tags: scanTags(turn.text) });
    case "stopped":
      return INTERRUPTED;
    case "timed_out":
      return { kind: "turn_failed", reason: "timeout", message: silenceMessage(execution.context) };
    case "usage_limit":
      return { kind: "usage_limit", resetsAtMs: turn.resetsAtMs, message: turn.message };
    case "out_of_budget": {
      const message = "the turn used up its share of the budget";
      // Without spend the budget would never end the loop.
      return turn.costUsd > 0
        ? { kind: "cut_short", message }
        : { kind: "turn_failed", reason: "claude_error", message };
    }
    case "failed":
      return {
        kind: turn.permanent ? "blocked" : "turn_failed",
        reason: "claude_error",
        message: turn.message,
      };
  }
}
