import { explain } from "../../../base/errors.ts";
import type { Backend, TurnEvent, TurnResult } from "../../../worker/agents/backend.ts";
import type { JsonObject } from "../../../base/json.ts";
import { KiB } from "../../../base/limits.ts";
import { historyOf, saveAgent } from "../agent.ts";
import { goOnIn } from "../interpreter/conversation.ts";
import { PrintScanner } from "../../../base/tags/print_scanner.ts";
import { scanAnswer } from "../../../base/tags/mentions.ts";
import { holdsTag } from "../language/reading.ts";
import type { PromptState } from "../scopes/scope.ts";
import { chargeTurn } from "./finish.ts";
import { type Prompt, promptFor } from "./prompt.ts";
import {
  type Execution,
  INTERRUPTED,
  printEvents,
  silenceMessage,
  type StepReport,
} from "./step.ts";
import { ToolCalls } from "./tool_calls.ts";

/** A larger message, such as a tool's result with an image, is whole only in the debug file. */
const MAX_JOURNALLED_MESSAGE_CHARS = 1024 * KiB;

export async function executePrompt(
  execution: Execution,
  state: PromptState,
  backend: Backend,
  options: JsonObject,
): Promise<StepReport> {
  const { step, slot, context } = execution;
  let prompt: Prompt;
  try {
    prompt = promptFor(step, state);
  } catch (error) {
    slot.release();
    return { outcome: { kind: "blocked", reason: "prompt_error", message: explain(error) } };
  }
  let hasWrittenTag = false;
  const prints = new PrintScanner();
  const tools = new ToolCalls(execution);
  const result = await backend.runTurn(slot, {
    ...context,
    ...prompt,
    holdsTag: (reply) => holdsTag(reply, state.policy),
    history: historyOf(step.agent),
    model: state.model ?? step.settings.model,
    effort: state.effort ?? step.settings.effort,
    skipPermissions: step.settings.skipPermissions,
    maxCostUsd: step.maxCostUsd,
    options,
  }, (event) => {
    if (event.kind === "progress") hasWrittenTag ||= holdsTag(event.text, state.policy);
    return observe(execution, prints, tools, event);
  });
  return { outcome: await outcomeOf(execution, result, hasWrittenTag), turn: result };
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
      return execution.whileLive((tx) => {
        chargeTurn(tx, attempt, event);
        // If this turn is killed, the next goes on in its conversation.
        const { conversation } = event;
        if (conversation) saveAgent(tx.store, attempt.runId, goOnIn(agent, conversation));
      });
  }
}

/**
 * Without a policy bad output fails the run. But a model that only mentioned a tag, or wrote one
 * and then went on to call a tool, may well mean it, and so is asked again.
 */
async function readAnswer(
  execution: Execution,
  text: string,
  hasWrittenTag: boolean,
): Promise<StepReport["outcome"]> {
  const answer = scanAnswer(text);
  const outcome = await execution.read(answer);
  if (outcome.kind !== "bad_output") return outcome;
  const { tags, problem } = answer.tags;
  const isUnclear = tags.length === 0 && problem === undefined &&
    (answer.mentions.length > 0 || hasWrittenTag);
  const wasReminded = execution.step.agent.progress?.reminder !== undefined;
  return { ...outcome, mayRemind: outcome.mayRemind || isUnclear || wasReminded };
}

async function outcomeOf(
  execution: Execution,
  turn: TurnResult,
  hasWrittenTag: boolean,
): Promise<StepReport["outcome"]> {
  switch (turn.kind) {
    case "answered":
      return await readAnswer(execution, turn.text, hasWrittenTag);
    case "stopped":
      return INTERRUPTED;
    case "timed_out":
      return { kind: "turn_failed", reason: "timeout", message: silenceMessage(execution.context) };
    case "usage_limit": {
      const { kind, resetsAtMs, modelKey, message } = turn;
      return { kind, resetsAtMs, modelKey, message };
    }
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
