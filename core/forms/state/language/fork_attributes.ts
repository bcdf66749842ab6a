import { quote } from "../scopes/problems.ts";
import { TAG_ATTRIBUTES } from "./attributes.ts";
import { badOutput } from "./rejection.ts";
import type { Tag } from "../../../base/tags/tags.ts";

/** Whether a variable of this name would decide what code a process runs. */
export function isReservedVariable(name: string): boolean {
  return /^(BASH|LD_|DYLD_)|^(ENV|PATH|HOME|IFS|SHELLOPTS|NODE_OPTIONS)$/.test(name);
}

export function forkVariableNames(attributes: Tag["attributes"]): string[] {
  return [...attributes.keys()].filter((name) => !TAG_ATTRIBUTES.fork.includes(name));
}

/** The variables that a `<fork>` hands to its worker's first state. */
export function forkAttributes(fork: Tag): Record<string, string> {
  const passed = forkVariableNames(fork.attributes)
    .map((name) => [name, fork.attributes.get(name)!] as const);
  for (const [name, value] of passed) {
    if (isReservedVariable(name)) {
      const cause = `The <fork> attribute ${quote(name)} would take over the worker's process`;
      throw badOutput(cause, "Give it another name");
    }
    if (name.includes("=") || name.includes("\0") || value.includes("\0")) {
      const cause = `The <fork> attribute ${quote(name)} cannot be an environment variable`;
      throw badOutput(cause, "Remove any NUL character, and any = from its name");
    }
  }
  return Object.fromEntries(passed);
}
