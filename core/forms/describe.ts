// How code outside the forms reads a run. It needs no engine, so it works on a backup too.

import type { Form, RunDescription } from "../engine/form.ts";
import type { FormName, Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { describeCodeRun } from "./code/describe.ts";
import { describeStateRun } from "./state/describe.ts";
import { describeStepRun } from "./step/describe.ts";

const DESCRIBERS: Record<FormName, Form["describe"]> = {
  state: describeStateRun,
  step: describeStepRun,
  code: describeCodeRun,
};

export function describeRun(store: Store, { id, form }: Pick<Run, "id" | "form">): RunDescription {
  return DESCRIBERS[form](store, id);
}
