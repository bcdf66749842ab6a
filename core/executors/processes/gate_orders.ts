// What a gate is told. Most variables it simply inherits; the rest come with the orders, each by
// a route on which it cannot steer the gate's shell.

import { Buffer } from "node:buffer";
import { resolve } from "node:path";
import { KiB } from "../../limits.ts";
import type { ProcessSpec } from "../process.ts";

/** Linux's bound on one `NAME=value` with its closing NUL. */
export const MAX_VARIABLE_BYTES = 128 * KiB;

/** Names that bash acts on, refuses or rewrites, and the gate's own. `env` sets these. */
const DELICATE_NAME = new RegExp(
  "^(_|_ray_.*|BASH.*|COMP_.*|EPOCH.*|HIST.*|histchars|MAIL(CHECK|PATH)|OPT(ARG|ERR|IND)|" +
    "POSIX(LY_CORRECT|_PEDANTIC)|PS[0-4]|CDPATH|DIRSTACK|E?UID|(EXEC|GLOB)IGNORE|FUNCN(AME|EST)|" +
    "GROUPS|IFS|LINENO|PIPESTATUS|PPID|PWD|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL|TMOUT)$",
);
const SHELL_NAME = /^[A-Za-z_]\w*$/;

/**
 * Safe to export but not to inherit: Deno refuses to spawn with the loader's variables, loading a
 * locale would slow the gate, and `cd` overwrites OLDPWD.
 */
const LATE_NAME = /^(LD_.*|DYLD_.*|LC_.*|LANG|OLDPWD)$/;

export interface BaseEnvironment {
  inherited: Record<string, string>;
  /** Sent with each step's orders. */
  withheld: Record<string, string>;
}

export function splitEnvironment(env: Record<string, string>): BaseEnvironment {
  // These three describe the shell that sets them, and the gate keeps them true for the step.
  const { _, PWD: _folder, SHLVL, ...rest } = env;
  const variables = Object.entries(rest);
  const isWithheld = ([name]: [string, string]) => isDelicate(name) || LATE_NAME.test(name);
  const inherited = Object.fromEntries(variables.filter((variable) => !isWithheld(variable)));
  return {
    inherited: SHLVL === undefined ? inherited : { ...inherited, SHLVL },
    withheld: Object.fromEntries(variables.filter(isWithheld)),
  };
}

export function fitsInEnvironment(name: string, value: string): boolean {
  return !value.includes("\0") && Buffer.byteLength(`${name}=${value}`) < MAX_VARIABLE_BYTES;
}

/** Why no process can be started with this, if so. */
export function findObstacle({ argv, cwd, env }: ProcessSpec): string | undefined {
  if ([cwd, ...argv].some((word) => word.includes("\0"))) {
    return "The working directory or an argument holds a NUL character. Remove it";
  }
  for (const [name, value = ""] of Object.entries(env)) {
    if (!/^[^=\0]+$/.test(name)) {
      return `${JSON.stringify(name)} cannot name a variable. Use letters, digits and underscores`;
    }
    if (!fitsInEnvironment(name, value)) {
      return `The variable ${name} holds a NUL character or is over ` +
        `${MAX_VARIABLE_BYTES / KiB} KiB. Pass its value in a file`;
    }
  }
}

/** Each order is a line with its size, a mark that tells gate.sh what it is, and its text. */
export function writeOrders(spec: ProcessSpec, base: BaseEnvironment): string {
  const { LC_ALL, ...variables }: ProcessSpec["env"] = {
    OLDPWD: undefined,
    ...base.withheld,
    ...spec.env,
  };
  const orders = [
    `@${resolve(spec.cwd)}`,
    ...spec.argv.map((word) => `+${word}`),
    ...Object.entries(variables).flatMap(([name, value]) => {
      if (isDelicate(name)) return value === undefined ? [] : [`:${name}=${value}`];
      return [value === undefined ? `-${name}` : `=${name}=${value}`];
    }),
    // A locale changes how bash counts, so only ASCII may follow it.
    ...(LC_ALL === undefined ? [] : [`=LC_ALL=${LC_ALL}`]),
    ".",
  ];
  return orders.map((order) => `${Buffer.byteLength(order)}\n${order}`).join("");
}

/** The reason, if this first piece of stderr is the gate's refusal and not the step's output. */
export function readRefusal(text: string, { argv, cwd }: ProcessSpec): string | undefined {
  if (text === "\0no_folder") {
    return `Cannot enter the working directory ${cwd}. Create it, or check its permissions`;
  }
  if (text === "\0no_program") return noProgram(argv[0] ?? "");
}

export function noProgram(name: string): string {
  return `Cannot find the program "${name}". Install it, or add its folder to PATH`;
}

function isDelicate(name: string): boolean {
  return !SHELL_NAME.test(name) || DELICATE_NAME.test(name);
}
