import { createReadStream } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import * as z from "zod";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { usageError } from "../flags.ts";
import { report } from "../terminal/report.ts";

const Tokens = z.number().catch(0);

/** A reply in the main conversation, as Claude Code logs it. */
const Reply = z.object({
  type: z.literal("assistant"),
  isSidechain: z.literal(false).nullish(),
  message: z.object({
    usage: z.object({
      input_tokens: Tokens,
      cache_creation_input_tokens: Tokens,
      cache_read_input_tokens: Tokens,
      output_tokens: Tokens,
    }),
  }),
});

export function claudeProjectsDir(): string {
  const configDir = Deno.env.get("CLAUDE_CONFIG_DIR") ||
    join(Deno.env.get("HOME") ?? "", ".claude");
  return resolve(configDir, "projects");
}

export async function printClaudeContext(sessionId: string): Promise<number> {
  let tokens = 0;
  for await (const line of createInterface({ input: createReadStream(findLog(sessionId)) })) {
    tokens = tokensOf(line) ?? tokens;
  }
  report({ tokens }, () => String(tokens));
  return 0;
}

function findLog(sessionId: string): string {
  if (!/^[^/\\*?[\]]+$/.test(sessionId)) {
    throw usageError(
      `"${sessionId}" is no session id: it must not be empty or hold any of /\\*?[]`,
    );
  }
  const dir = claudeProjectsDir();
  const logs = [...statIfThere(dir) ? Deno.readDirSync(dir) : []]
    .map(({ name }) => join(dir, name, `${sessionId}.jsonl`))
    .filter(statIfThere);
  const [log] = logs;
  if (log && logs.length === 1) return log;
  throw new RaylineError({
    code: "not_found",
    message: log
      ? `Session "${sessionId}" has several logs: ${logs.join(", ")}`
      : `Session "${sessionId}" has no log under ${dir}`,
  });
}

function tokensOf(line: string): number | undefined {
  try {
    return Object.values(Reply.parse(JSON.parse(line)).message.usage).reduce((sum, n) => sum + n);
  } catch {
    return undefined;
  }
}
