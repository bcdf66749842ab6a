import type { Replies } from "./replies.ts";

export type NodeKind =
  | "task"
  | "agent"
  | "sleep"
  | "sleep_until"
  | "wait_event"
  | "ask"
  | "parallel"
  | "foreach"
  | "loop"
  | "subworkflow";

export type Effect = Replies["RunDetail"]["attempts"][number]["effect"];

/** A node as the daemon stores it, so in snake_case. */
export interface DefinitionNode {
  id: string;
  kind: NodeKind;
  [field: string]: unknown;
}

export interface DefinitionBody {
  title?: string;
  steps: DefinitionNode[];
  input_schema?: unknown;
  limits?: { max_steps?: number; run_timeout_ms?: number; max_cost_usd?: number };
  output?: unknown;
}

/** A code workflow's has only its settings. */
export type CodeBody = Omit<DefinitionBody, "steps" | "output"> & { form: "code" };

/** A definition to store. Without a version, a body that is new gets the next one. */
export interface DefinitionDocument<Body = DefinitionBody> {
  id: string;
  kind?: "workflow";
  version?: number;
  body: Body;
}

/** `assigned` says whether the daemon gave it a new version number. */
export type StoredDefinition = Replies["Stored"];

export interface Definition extends Omit<Replies["Definition"], "body"> {
  body: DefinitionBody;
}
