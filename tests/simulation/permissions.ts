// Turns that ask a person before they make a call, and whether each call that ran was allowed.

import { sha256 } from "../../core/base/ids.ts";
import { canonicalJson } from "../../core/base/json.ts";
import { spendAnswer } from "../../core/engine/asks/permissions.ts";
import { findLease, takeProgress } from "../../core/engine/leases.ts";
import { demand } from "./ledger.ts";

const REQUESTS = ["push", "deploy"].map((command) => ({
  tool: "Bash",
  input: { command },
  command,
}));

/** Takes a turn one move further: it sends its next request, or looks for the answer. */
export async function askPermission({ dice, ledger, command }, step) {
  const { leaseId, attempt } = step;
  if (step.isBusy) return;
  const request = step.request ?? dice.pick(REQUESTS);
  const progress = { kind: "permission_request", requestId: step.callsLeft, request };
  const verb = step.request ? "look for permission" : "ask permission";
  step.isBusy = true;
  const { value } = await command(`${verb} in ${attempt.stepKey} of ${attempt.runId}`, (tx) => {
    if (findLease(tx.store, leaseId).status !== "started") return { isStopped: true };
    if (step.request) return { answer: spendAnswer(tx, attempt) };
    takeProgress(tx, leaseId, [progress]);
    return {};
  });
  step.isBusy = false;
  if (!value) return;
  if (value.isStopped) return Object.assign(step, { callsLeft: 0, isStopped: true });
  step.request = value.answer ? undefined : request;
  if (!value.answer) return;
  step.callsLeft--;
  if (!value.answer.isAllowed) return;
  const call = `${attempt.runId} ${sha256(canonicalJson(request))}`;
  const left = ledger.permits.get(call) ?? 0;
  demand(left > 0, "a call runs only as often as it was allowed", [attempt.stepKey, request]);
  ledger.permits.set(call, left - 1);
}
