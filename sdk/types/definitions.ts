export type NodeKind =
  | "task"
  | "agent"
  | "sleep"
  | "sleep_until"
  | "wait_event"
  | "parallel"
  | "foreach"
  | "loop"
  | "subworkflow";

export type Effect = "at_least_once" | "at_most_once";

/** A node as the daemon stores it, so in snake_case. */
export interface DefinitionNode {
  id: string;
  kind: NodeKind;
  [field: string]: unknown;
}

export interface DefinitionBody {
  steps: DefinitionNode[];
  input_schema?: unknown;
  limits?: { max_steps?: number; run_timeout_ms?: number; max_cost_usd?: number };
  output?: unknown;
}

/** A definition to store. Without a version, a body that is new gets the next one. */
export interface DefinitionDocument {
  id: string;
  kind?: "workflow";
  version?: number;
  body: DefinitionBody;
}

export interface StoredDefinition {
  id: string;
  version: number;
  /** Whether the daemon gave it a new version number. */
  assigned: boolean;
}

export interface Definition extends Required<DefinitionDocument> {
  project: string;
  createdAt: string;
}
