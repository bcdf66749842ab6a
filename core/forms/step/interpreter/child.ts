import { forkInput } from "../../../engine/checkpoints.ts";
import { childFailure, startChildRun } from "../../../engine/children.ts";
import { runValue } from "../../../engine/runs.ts";
import type { StepError } from "../../../store/attempts.ts";
import type { Run } from "../../../store/runs.ts";
import type { NodeOf } from "../language/body.ts";
import { resultOf } from "../results.ts";
import { type Next, onError, ONWARD, type Position, STAY } from "./position.ts";

/** What starting a child adds to `tx.moves`, which bounds one command's work. */
const CHILD_WEIGHT = 50;

export function startChild(at: Position<NodeOf<"subworkflow">>): Next {
  const { tx, run, node, data } = at;
  const { id: stepKey, definition: definitionId, version } = node;
  tx.moves += CHILD_WEIGHT;
  const input = forkInput(tx.store, run, stepKey) ??
    (node.input === undefined ? data.input : data.render(node.input));
  const error = startChildRun(tx, run, { stepKey, definitionId, version, input });
  return error ? childFailed(at, "failed", error) : STAY;
}

export function childEnded(at: Position, child: Run): Next {
  const error = childFailure(at.tx, child);
  if (error) return childFailed(at, child.status === "timed_out" ? "timed_out" : "failed", error);
  at.data.setResult(at.node.id, resultOf("succeeded", runValue(at.tx.store, child.id, "output")));
  return ONWARD;
}

function childFailed(
  { node, data }: Position,
  status: "failed" | "timed_out",
  error: StepError,
): Next {
  data.setResult(node.id, resultOf(status, undefined, error));
  return onError(node, error);
}
