import * as z from "zod";
import { parseDuration } from "../../core/duration.ts";
import { GRANT_FLAGS } from "../command.ts";
import { type FlagValues, numberFlag, switchFlag, textFlag } from "../flags.ts";
import type { Config } from "../project/config.ts";
import { Budget, Effort, EFFORTS, oneOf, Timeout } from "../values.ts";

const RunId = z.string().regex(/^[\w-]{1,255}$/, "must be 1 to 255 letters, digits, _ or -");
const Duration = z.string().transform(parseDuration)
  .pipe(z.number({ error: "must be a duration such as 90s, 15m or 1h30m" }));

export const RUN_FLAGS = {
  "input": textFlag("TEXT", "the first state's input; with --resume, an answer"),
  "resume": textFlag("ID", "continue a run"),
  "workflow-id": textFlag("ID", "the new run's id", RunId),
  "on-ask": textFlag(
    "MODE",
    "prompt, pause or reject (default: prompt on a terminal, else reject)",
    oneOf(["prompt", "pause", "reject"]),
  ),
  "max-time": textFlag("DURATION", "stop, resumably, after this long", Duration),
  "budget": numberFlag("USD", "what the run may spend (default: 0, unlimited)", Budget),
  "timeout": numberFlag("SECONDS", "how long a step may be silent (default: 600)", Timeout),
  "model": textFlag("MODEL", "the model of prompts that name none"),
  "effort": textFlag("EFFORT", EFFORTS.join(", "), Effort),
  "dangerously-skip-permissions": switchFlag("let the agent use tools unasked (default: true)"),
  "continue-session": switchFlag("branch from the backend's latest conversation in this folder"),
  "no-wait": switchFlag("pause at a usage limit instead of sleeping through it"),
  "no-debug": switchFlag("keep no raw output under .raymond/debug"),
  "quiet": switchFlag("hide the model's chatter and tool calls"),
  "verbose": switchFlag("show more diagnostics"),
  "name": textFlag("TEXT", "what the terminal's title starts with"),
  "state-dir": { ...textFlag("DIR", "where runs are saved"), hidden: true },
  ...GRANT_FLAGS,
};

export type RunFlags = FlagValues<typeof RUN_FLAGS>;

/** The config, with each flag that was given in place of its key. */
export function withFlags(config: Config, flags: RunFlags): Config {
  return {
    ...config,
    budget: flags.budget ?? config.budget,
    timeout: flags.timeout ?? config.timeout,
    model: flags.model ?? config.model,
    effort: flags.effort ?? config.effort,
    dangerously_skip_permissions: flags["dangerously-skip-permissions"] ??
      config.dangerously_skip_permissions,
    no_wait: flags["no-wait"] ?? config.no_wait,
    no_debug: flags["no-debug"] ?? config.no_debug,
    verbose: flags.verbose ?? config.verbose,
    name: flags.name ?? config.name,
  };
}
