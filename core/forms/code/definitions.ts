// A code workflow's definition holds only its settings. The function is in the workers.

import { z } from "zod";
import { createStoredRun, parsedBody, SettingFields } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { RunStart } from "../../engine/form.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { queueFunction } from "./function.ts";

export const CodeBody = z.strictObject({ form: z.literal("code"), ...SettingFields });

export const settingsOf: (store: Store, key: VersionKey) => z.infer<typeof CodeBody> = parsedBody(
  "code",
  CodeBody,
);

export function startCodeRun(tx: Tx, key: VersionKey, start: RunStart): Run {
  const cursor = { index: 0, construct: "function" };
  const run = createStoredRun(tx, { form: "code", key, cursor }, settingsOf(tx.store, key), start);
  queueFunction(tx, run.id);
  return run;
}
