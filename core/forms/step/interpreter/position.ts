import type { Tx } from "../../../engine/engine.ts";
import type { Step, StepError } from "../../../store/attempts.ts";
import type { Cursor, Run } from "../../../store/runs.ts";
import type { Node } from "../language/body.ts";
import type { RunData } from "./run_data.ts";

/** A run at one node, during one command. */
export interface Position<At extends Node = Node> {
  tx: Tx;
  run: Run;
  node: At;
  cursor: Cursor;
  data: RunData;
}

export type Next = { kind: "stay" | "onward" | "iterate" } | {
  kind: "fail";
  stepKey: string;
  error: string;
};

export const STAY: Next = { kind: "stay" };
export const ONWARD: Next = { kind: "onward" };
export const ITERATE: Next = { kind: "iterate" };

export function failRun(stepKey: string, { message }: Pick<StepError, "message">): Next {
  return { kind: "fail", stepKey, error: `step "${stepKey}" failed: ${message}` };
}

/** For a node that has failed for good. */
export function onError(node: Node, error: StepError): Next {
  return node.on_error === "continue" ? ONWARD : failRun(node.id, error);
}

/** The step of the node itself. A member of it has a longer key. */
export function stepOf({ run, node }: Position): Step {
  return { runId: run.id, stepKey: node.id, nodeId: node.id };
}
