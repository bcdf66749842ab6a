// The message that tells a gate what to run. A gate inherits most variables. The rest are sent in
// this request, in ways that keep them from affecting the gate's own shell.

import { Buffer } from "node:buffer";
import { resolve } from "node:path";
import { KiB } from "../../base/limits.ts";
import type { ProcessSpec } from "./process.ts";

/** Linux's bound on one `NAME=value` with its closing NUL. */
export const MAX_VARIABLE_BYTES = 128 * KiB;

/** Names that bash acts on, refuses or rewrites, and the gate's own. `env` sets these. */
const BASH_SPECIAL_NAME = new RegExp(
  "^(_|_ray_.*|BASH.*|COMP_.*|EPOCH.*|HIST.*|histchars|MAIL(CHECK|PATH)|OPT(ARG|ERR|IND)|" +
    "POSIX(LY_CORRECT|_PEDANTIC)|PS[0-4]|CDPATH|DIRSTACK|E?UID|(EXEC|GLOB)IGNORE|FUNCN(AME|EST)|" +
    "GROUPS|IFS|LINENO|PIPESTATUS|PPID|PWD|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL|TMOUT)$",
);
const SHELL_NAME = /^[A-Za-z_]\w*$/;

/**
 * Safe to export but not to inherit: Deno refuses to spawn with the loader's variables, loading a
 * locale would slow the gate, and `cd` overwrites OLDPWD.
 */
const UNINHERITED_NAME = /^(LD_.*|DYLD_.*|LC_.*|LANG|OLDPWD)$/;

export interface BaseEnvironment {
  inherited: Record<string, string>;
  /** Sent with each request; `undefined` removes a name that only the gate has. */
  withheld: ProcessSpec["env"];
}

export function splitEnvironment(env: Record<string, string>): BaseEnvironment {
  // These three describe the shell that sets them, and the gate keeps them true for the step.
  const { _, PWD: _folder, SHLVL, ...rest } = env;
  const variables = Object.entries(rest);
  const isWithheld = ([name]: [string, string]) =>
    isSpecialToBash(name) || UNINHERITED_NAME.test(name);
  const inherited = Object.fromEntries(variables.filter((variable) => !isWithheld(variable)));
  return {
    // Without SHELL, each gate would look its user up as it starts.
    inherited: { SHELL: "bash", ...inherited, ...SHLVL !== undefined && { SHLVL } },
    withheld: {
      OLDPWD: undefined,
      ...env.SHELL === undefined && { SHELL: undefined },
      ...Object.fromEntries(variables.filter(isWithheld)),
    },
  };
}

export function fitsInEnvironment(name: string, value: string): boolean {
  return !value.includes("\0") && Buffer.byteLength(`${name}=${value}`) < MAX_VARIABLE_BYTES;
}

/** Why no process can be started with this, if so. */
export function whyCannotStart({ argv, cwd, env }: ProcessSpec): string | undefined {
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

/** A line with the size, then the fields. A field's first character tells gate.sh its kind. */
export function encodeLaunchRequest(spec: ProcessSpec, base: BaseEnvironment): Uint8Array {
  const { LC_ALL, ...variables } = { ...base.withheld, ...spec.env };
  const fields = [
    `@${resolve(spec.cwd)}`,
    ...spec.argv.map((word) => `+${word}`),
    ...Object.entries(variables).flatMap(([name, value]) => {
      if (isSpecialToBash(name)) return value === undefined ? [] : [`:${name}=${value}`];
      return [value === undefined ? `-${name}` : `=${name}=${value}`];
    }),
    // A locale changes how bash cuts text, so it comes last.
    ...(LC_ALL === undefined ? [] : [`=LC_ALL=${LC_ALL}`]),
  ].join("\0");
  // A bash variable cannot hold a NUL, so fields are separated by a byte that UTF-8 never uses.
  const bytes = Buffer.from(`${Buffer.byteLength(fields)}\n${fields}`);
  for (let at = 0; (at = bytes.indexOf(0, at)) !== -1;) bytes[at] = 0xff;
  return bytes;
}

/** The reason, if this first piece of stderr is the gate's report that it could not start. */
export function readStartFailure(text: string, { argv, cwd }: ProcessSpec): string | undefined {
  if (text === "\0no_folder") {
    return `Cannot enter the working directory ${cwd}. If it was moved, link its old path to the new one. Otherwise check its permissions`;
  }
  if (text === "\0no_program") {
    return `Cannot find the program "${argv[0]}". Install it, or add its folder to PATH`;
  }
}

function isSpecialToBash(name: string): boolean {
  return !SHELL_NAME.test(name) || BASH_SPECIAL_NAME.test(name);
}
