// What can be wrong with a store's file, with the fix for each.

import { RaylineError } from "../../base/errors.ts";
import { DISK_HINT } from "./disk_reserve.ts";

const LOCKED = { code: "store_busy", hint: "Close the program that holds it open" } as const;
const DISK = { code: "unavailable", hint: DISK_HINT } as const;
const DAMAGED = { code: "unavailable", hint: "Restore it from a backup, or move it away" } as const;

// By SQLite's own wording, since Deno leaves the result code off some errors.
const PROBLEMS = [
  [/^database is locked/, LOCKED],
  [/^(database or disk is full|disk I\/O error|unable to open|attempt to write a readonly)/, DISK],
  [/^(database disk image is malformed|file is not a database)/, DAMAGED],
] as const;

export function storeProblem(error: unknown, path: string): RaylineError | undefined {
  if (!(error instanceof Error && "code" in error && error.code === "ERR_SQLITE_ERROR")) return;
  const [, problem] = PROBLEMS.find(([wording]) => wording.test(error.message)) ?? [];
  const message = `Cannot use the store ${path}: ${error.message}`;
  return problem && new RaylineError({ ...problem, message });
}

export function isDiskProblem(error: unknown): boolean {
  const problem = storeProblem(error, "") ?? error;
  return problem instanceof RaylineError && problem.hint === DISK_HINT;
}

export function storeEmptied(path: string): RaylineError {
  return new RaylineError({ ...DAMAGED, message: `The store ${path} was cut to zero bytes` });
}

export function storeDeleted(path: string): RaylineError {
  return new RaylineError({
    code: "store_deleted",
    message: `The store ${path} was deleted or moved while in use, so nothing more can be saved`,
    hint: "If the project was moved, go on from its new folder. " +
      "If a step runs git clean -fdx, add -e .raymond to it",
  });
}

export class OlderFormatError extends RaylineError {
  constructor(path: string, found: number, known: number) {
    super({
      code: "unavailable",
      message: `${path} was written by an older ray (format ${found}; this one writes ${known})`,
      hint: "To upgrade it, stop the older ray, then run ray serve for the daemon's stores, " +
        "or ray --list for the command line's",
    });
  }
}

export function fromNewerVersion(path: string, found: number, known: number): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `${path} was written by a newer ray (format ${found}; this one reads up to ${known})`,
    hint: "Upgrade ray. The store was left untouched",
  });
}

export function notSetUp(path: string): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `${path} holds no tables`,
    hint: "Restore it from a backup, or move it away",
  });
}

export function storeReplaced(path: string): RaylineError {
  return new RaylineError({ ...DAMAGED, message: `${path} was replaced while in use` });
}
