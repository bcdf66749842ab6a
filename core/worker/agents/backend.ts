import type * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import type { Prices } from "../../base/prices/prices.ts";
import type { Slot, StepContext } from "../processes/process.ts";
import type { AgentFiles } from "../sandbox/survey.ts";
import type { ConversationFormat } from "./conversation_file.ts";

/** All that the rest of Rayline knows about one backend. `registry.ts` lists them. */
export interface BackendDefinition {
  create(clock: Clock, prices: Prices): Backend;
  /** The name that people know it by. */
  title: string;
  /** The executable that it needs on PATH, and the npm package that installs it, if we know them. */
  program?: string;
  npmPackage?: string;
  /** Whether the program refuses to skip its permission prompts when root runs it. */
  refusesRoot: boolean;
  /** Set if it uses every tool that it has without asking. */
  neverAsks?: boolean;
  /** Its `backend.options` in a manifest. Each description finishes the sentence "Make it ...". */
  options: Record<string, z.ZodType<Json>>;
  /** The efforts that lint accepts. Unset accepts any. */
  efforts?: readonly string[];
  /** For lint: what is wrong with a model's name, as the end of "the model X ...". */
  modelProblem?(model: string): string | undefined;
  /** Unset if it cannot keep a turn to a list of tools. A state that has one is then refused. */
  tools?: {
    /** A state may write these in any case. Lint warns of other names. */
    builtIn: readonly string[];
    /** Why a state cannot list this name, as the end of a sentence that begins with `title`. */
    problemWith?(name: string): string | undefined;
  };
  /** Turns with the same key share their usage limits. */
  modelKey(turn: Pick<Turn, "model" | "options">): string;
  /** Unset if only the agent can read them. They are then neither kept nor rewound. */
  conversations?: ConversationFormat;
  files: AgentFiles;
  /** Globs for the variables of `env` that hold its login and settings. A confined turn gets these. */
  variables(env: Record<string, string>): string[];
}

/** An agent CLI. One turn is one process. */
export interface Backend {
  /** Whether the CLI saves its conversations as files. If so, the run store keeps a copy. */
  keepsFiles?: boolean;
  /** A failure is an outcome: this rejects only if the observer does. */
  runTurn(slot: Slot, turn: Turn, observer: TurnObserver): Promise<TurnResult>;
}

export interface Turn extends StepContext {
  prompt: string;
  /** Where values were substituted into the prompt, in order. The CLI must not act on those. */
  substituted?: { from: number; to: number }[];
  /** Whether a reply says where the agent goes next: by a tag, or by a typed answer's JSON. */
  holdsTag?(reply: string): boolean;
  history: History;
  /** Unset leaves the choice to the backend. */
  model?: string;
  effort?: string;
  /** All that the agent may use. It grants no permission. Unset leaves it its usual tools. */
  tools?: string[];
  skipPermissions: boolean;
  maxCostUsd?: number;
  /** The manifest's `backend.options`. */
  options: JsonObject;
  /**
   * Resolves with whether a person allows the call, or with false once the turn is stopped. The
   * silence timeout rests meanwhile, and a comment on the answer comes first, as a message.
   * Unset if nobody can be asked: the backend then denies whatever needs permission.
   */
  askPermission?(request: PermissionRequest): Promise<boolean>;
  /**
   * A backend that can take a person's messages in mid-turn calls this once. For each message it
   * sends a `delivered` event when the model has it. Any other goes into the next turn's prompt.
   */
  onMessage?(listener: (message: PersonMessage) => void): void;
}

/** A tool call that needs a person's consent. */
export type PermissionRequest = {
  tool: string;
  /** An answer holds for the same tool and input only, so this has no id of the call in it. */
  input: JsonObject;
  /** The shell command that it would run, if that is what it does. */
  command?: string;
  /** The text that it would replace in files. `before` is unset where it writes a whole file. */
  edits?: { path: string; before?: string; after: string }[];
};

export type PersonMessage = { id: number; text: string };

/** What a turn starts from. A branch is a copy, which leaves its original untouched. */
export type History =
  | { kind: "fresh" }
  | { kind: "continue" | "branch"; conversation: Conversation }
  /** `ids` are the folder's latest conversations at the run's launch, by backend. */
  | { kind: "branch_latest"; ids?: Record<string, string> };

export interface Conversation {
  id: string;
  /** The CLI's running total when it last reported, which the next turn's cost is measured from. */
  reportedCostUsd: number;
  /** Estimated cost charged since then. If the next total includes it, it is not charged again. */
  estimatedCostUsd?: number;
  contextTokens: number;
  /** Unset is Claude Code. */
  backend?: string;
  /** For the backend `acp`: the command of the agent that has it, as JSON. */
  command?: string;
  /** The folder that it ran in, for a CLI that can continue it only there. */
  cwd?: string;
}

/** What tells two agents of the backend `acp` apart. No other backend has a command. */
export function commandIdOf(options: Turn["options"]): string | undefined {
  return JSON.stringify(options.command);
}

/** No agent can read another's conversation, so a change of backend starts a fresh one. */
export function belongsTo(
  { backend = "claude", command }: Conversation,
  agent: { backend: string; options: Turn["options"] },
): boolean {
  return backend === agent.backend && command === commandIdOf(agent.options);
}

/** The backend waits for each promise, so a slow observer slows the CLI and fills no memory. */
export type TurnObserver = (event: TurnEvent) => void | Promise<void>;

export type TurnEvent =
  /** The model's text as it streams, each piece once. */
  | { kind: "text"; text: string }
  /** One whole message of the backend, as it sent it. */
  | { kind: "message"; message: JsonObject }
  /** A whole block of the model's text, or a notice such as an API retry. */
  | { kind: "progress"; text: string }
  | { kind: "tool_call"; id?: string; name: string; detail: string }
  /** `id` is its call's. */
  | { kind: "tool_result"; id?: string; output: string; isError: boolean }
  /** The model has been given the person's message with this id. */
  | { kind: "delivered"; id: number }
  /** Sent whenever the cost changes, so that it is committed before anything can be killed. */
  | ({ kind: "spending" } & Spending);

export type TurnResult = TurnOutcome & Spending;

/** All that a turn has spent so far. */
export interface Spending {
  costUsd: number;
  /** Some of it was priced from tokens, since the CLI has not reported it. */
  isCostEstimated?: boolean;
  /** The model whose rates were used, if the price book lacks the turn's own. */
  pricedAs?: string;
  /** Where the turn left off. Unset if the CLI never reported. */
  conversation?: Conversation;
  usage?: TurnUsage;
}

export type TurnOutcome =
  | { kind: "answered"; text: string }
  | { kind: "out_of_budget" }
  /** With no `modelKey` it applies to the whole account. Not every limit says when it resets. */
  | { kind: "usage_limit"; resetsAtMs?: number; modelKey?: string; message: string }
  | { kind: "timed_out" }
  | { kind: "stopped" }
  /** `message` names the cause and the fix. A retry cannot fix a `permanent` failure. */
  | { kind: "failed"; message: string; permanent: boolean };

export interface TurnUsage {
  model?: string;
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}
