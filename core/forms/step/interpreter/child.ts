import { explain, RaylineError } from "../../../base/errors.ts";
import { recordFailure } from "../../../engine/attempts.ts";
import { forkInput } from "../../../engine/checkpoints.ts";
import type { Pin } from "../../../engine/form.ts";
import { childPins, runValue } from "../../../engine/runs.ts";
import type { Run } from "../../../store/runs.ts";
import type { NodeOf } from "../language/body.ts";
import { resultOf } from "../results.ts";
import { type Next, onError, ONWARD, type Position, STAY } from "./position.ts";

const MAX_DEPTH = 8;
/** What starting a child adds to `tx.moves`, which bounds one command's work. */
const CHILD_WEIGHT = 50;

export function startChild(at: Position<NodeOf<"subworkflow">>): Next {
  const { tx, run, node, data } = at;
  if (run.depth >= MAX_DEPTH) {
    return childFailed(at, "failed", `subworkflows nest past depth ${MAX_DEPTH}`);
  }
  tx.moves += CHILD_WEIGHT;
  const pin: Pin = node.version === undefined
    ? childPins(tx.store, run.rootId)[node.definition]!
    : { form: "step", version: node.version };
  const input = forkInput(tx.store, run, node.id) ??
    (node.input === undefined ? data.input : data.render(node.input));
  try {
    const lineage = { parent: run, stepKey: node.id };
    tx.forms[pin.form].startChild(tx, pin, { definitionId: node.definition, lineage, input });
    return STAY;
  } catch (error) {
    // A child refuses its input before it writes anything.
    if (!(error instanceof RaylineError && error.code === "bad_request")) throw error;
    return childFailed(
      at,
      "failed",
      `"${node.definition}" refused its input: ${explain(error)}`,
      "invalid_input",
    );
  }
}

export function childEnded(at: Position, child: Run): Next {
  if (child.status === "succeeded") {
    at.data.setResult(at.node.id, resultOf("succeeded", runValue(at.tx.store, child.id, "output")));
    return ONWARD;
  }
  const message = `child run ${child.id} ended ${child.status}: ${child.error}`;
  if (child.status === "cancelled") return childFailed(at, "failed", message, "cancelled");
  return childFailed(at, child.status === "timed_out" ? "timed_out" : "failed", message);
}

function childFailed(
  { tx, run, node, data }: Position,
  status: "failed" | "timed_out",
  message: string,
  kind = "fatal",
): Next {
  const error = { class: kind, message };
  recordFailure(tx, { runId: run.id, stepKey: node.id, attempt: 0 }, error, 0);
  data.setResult(node.id, resultOf(status, undefined, error));
  return onError(node, error);
}
