import type { JsonObject } from "./json.ts";

export interface LogLine {
  level: "info" | "warn" | "error";
  /** What happened, for programs. */
  event: string;
  message: string;
  fields?: JsonObject;
}

export type Log = (line: LogLine) => void;
