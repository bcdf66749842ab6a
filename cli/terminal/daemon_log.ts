import type { Log } from "../../core/base/log.ts";
import { paint, sanitize, stderr } from "./output.ts";

/** One line an event, on stderr. */
export function daemonLog(format: "text" | "json"): Log {
  return ({ level, event, message, fields }) => {
    const time = new Date().toISOString();
    if (format === "json") {
      return stderr.line(JSON.stringify({ time, level, event, message, ...fields }));
    }
    const text = message.replaceAll("\n", " ");
    const shown = level === "info"
      ? sanitize(text)
      : paint(level === "warn" ? "yellow" : "red", `${level}: ${text}`);
    stderr.raw(`${paint("dim", time)} ${shown}\n`);
  };
}
