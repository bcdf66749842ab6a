import { explain, RaylineError } from "../../base/errors.ts";

/** Starts one of our own scripts. It sees `options.env` and nothing else of the user's. */
export function spawnBash(script: string, options: Deno.CommandOptions): Deno.ChildProcess {
  // Under sshd, bash reads ~/.bashrc even for -c.
  const args = ["--norc", "-c", script, "ray", ...options.args ?? []];
  try {
    return new Deno.Command("bash", { ...options, args, clearEnv: true }).spawn();
  } catch (error) {
    throw new RaylineError({
      code: "unavailable",
      message: `Cannot start bash, which runs every step: ${explain(error)}`,
      hint: "Check that bash is on PATH, and that this user may start more processes",
    });
  }
}

/** A signal to ray's group, such as Ctrl-C, kills a bash that has not set its traps yet. */
export const MAX_START_TRIES = 5;
