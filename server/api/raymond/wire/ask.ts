import type { Caps } from "../../../../core/engine/asks/constraints.ts";
import type { AskFile } from "../../../../core/engine/asks/folder.ts";
import { rfc3339 } from "../../../../core/base/clock.ts";
import type { OpenAsk, SettledAsk } from "../../../../core/engine/asks/asks.ts";
import { pickChoice } from "../../../../core/engine/asks/choices.ts";
import type { AskFiles } from "../../../../core/forms/state/language/move.ts";
import { uploadRules } from "../../../../core/engine/asks/uploads.ts";

export function askToWire(ask: OpenAsk, caps: Caps) {
  const { maxCount, maxFileBytes, maxTotalBytes } = uploadRules(ask, caps);
  const takesFiles = ask.files && ask.files.mode !== "display_only";
  return {
    run_id: ask.runId,
    ask_id: ask.id,
    agent_id: ask.agentId,
    prompt: ask.question,
    created_at: rfc3339(ask.putMs),
    timeout_at: rfc3339(ask.expiresMs),
    timeout_next: ask.timeoutNext,
    choices: ask.choices?.map(({ label }) => label),
    file_affordance: ask.files && affordanceToWire(ask.files),
    staged_files: unlessEmpty(filesToWire(ask.displayed, "display")),
    upload_limits: takesFiles
      ? { max_count: maxCount, max_size_per_file: maxFileBytes, max_total_size: maxTotalBytes }
      : undefined,
  };
}

export function settledAskToWire(ask: SettledAsk) {
  const picked = pickChoice(ask.choices ?? [], ask.answer ?? "");
  return {
    ask_id: ask.id,
    agent_id: ask.agentId,
    prompt: ask.question || undefined,
    next_state: ask.answer === undefined ? ask.timeoutNext : picked?.next ?? ask.next,
    choice: picked?.label,
    response_text: ask.answer || undefined,
    timed_out: ask.answer === undefined || undefined,
    staged_files: unlessEmpty(filesToWire(ask.displayed, "display")),
    uploaded_files: unlessEmpty(filesToWire(ask.uploaded, "upload")),
    entered_at: rfc3339(ask.putMs),
    resolved_at: rfc3339(ask.settledMs),
  };
}

export function filesToWire(files: AskFile[] = [], source: "display" | "upload") {
  return files.map(({ name, size, contentType }) => ({
    name,
    size,
    content_type: contentType,
    source,
  }));
}

function affordanceToWire({ mode, slots, bucket, display }: AskFiles) {
  return {
    mode,
    slots: unlessEmpty(slots.map(({ name, mime }) => ({ name, mime: unlessEmpty(mime) }))),
    bucket: bucket && {
      max_count: bucket.maxCount,
      max_size_per_file: bucket.maxFileBytes,
      max_total_size: bucket.maxTotalBytes,
      mime: unlessEmpty(bucket.mime),
    },
    display_files: unlessEmpty(
      display.map(({ path, label }) => ({ source_path: path, display_name: label })),
    ),
  };
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
