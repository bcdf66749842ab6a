import type { ElicitRequestFormParams, ToolAnnotations } from "@modelcontextprotocol/server";
import type * as z from "zod";
import type { Remote } from "../commands/runs/connect.ts";

/** What a tool is given for one call. */
export interface Call {
  /** Looks for the daemon each time, since it may have started or moved since the last call. */
  connect(): Remote;
  /** Aborts when the client cancels the call or goes away. */
  signal: AbortSignal;
  report(progress: string): void;
  /** `--allow-answer`. */
  mayDecide: boolean;
  /**
   * What the user filled in. The first time it ends the call, which MCP makes again with the
   * reply, so a tool must change nothing before it. It throws if the user declines, or if the
   * client cannot ask: then the error names `command`, with which a person can do the same.
   */
  elicit(form: Form, command: string): Record<string, unknown>;
}

export interface Form {
  message: string;
  requestedSchema: ElicitRequestFormParams["requestedSchema"];
}

export interface Tool<
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
> {
  name: string;
  title: string;
  description: string;
  annotations: ToolAnnotations;
  input: Input;
  output: Output;
  run(input: z.output<Input>, call: Call): Promise<z.input<Output>>;
}

export function defineTool<Input extends z.ZodObject, Output extends z.ZodObject>(
  tool: Tool<Input, Output>,
): Tool {
  return tool;
}

export const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };

/** A workflow's steps may do anything, so whatever sets them going may too. */
export const RUNS_STEPS: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  idempotentHint: false,
  openWorldHint: true,
};

const MAX_TEXT_CHARS = 4000;

/** An answer goes into a model's context, so a long text is cut, and says where the rest is. */
export function shortened(text: string, whole: string, maxChars = MAX_TEXT_CHARS): string {
  if (text.length <= maxChars) return text;
  const kept = text.slice(0, maxChars).toWellFormed();
  return `${kept}… [${text.length - maxChars} more characters: ${whole}]`;
}
