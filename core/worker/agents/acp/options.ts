import * as z from "zod";
import type { Turn } from "../backend.ts";

/** What the protocol does not tell us about an agent. */
export interface AcpAgent {
  /** Its name as a backend. */
  name: string;
  title: string;
  /** Unset if the manifest gives it. */
  command?: string[];
  /** The fix for an agent that is not logged in. */
  login: string;
  /** The session mode and the variables that make it ask for permission, or not. */
  mode?(turn: Turn): string;
  env?(turn: Turn): Turn["env"];
  /** Whether the tokens that it reports for a prompt leave out all but the last request. */
  countsOnlyLastRequest?: boolean;
}

export const ACP_OPTIONS = {
  command: z.array(z.string()).refine(([program]) => Boolean(program))
    .describe("a list of the program and its arguments, like [my-agent, --acp]"),
  mode: z.string().min(1).describe("the id of one of the agent's modes"),
};

export const AcpOptions = z.object(ACP_OPTIONS).partial();

/** An error does not say which models are limited, so we assume only the one that was used. */
export function acpModelKey({ model = "", options }: Pick<Turn, "model" | "options">): string {
  return [...AcpOptions.parse(options).command ?? [], model].join(" ");
}
