// What a test gives at one turn: a reply, a stand-in, an answer or an event. Each is a mapping, or
// just its main text.

import { basename, dirname, resolve } from "node:path";
import * as z from "zod";
import type { Json } from "../../base/json.ts";
import { problemAt, quote } from "../../forms/state/scopes/problems.ts";
import { inspect } from "../../forms/state/scopes/scope_file.ts";
import type { YamlValue } from "../../forms/state/scopes/yaml_tree.ts";
import { StrictFields } from "./strict_fields.ts";
import type { Answer, Delivery, Reply, StandIn } from "./test_case.ts";

export function readReply(value: YamlValue): Reply {
  const fields = fieldsOf(value, "a reply", ["text", "error", "run", "prompt_contains"]);
  fields.excludes("error", "text");
  return {
    text: fields.text("text") ?? "",
    error: fields.text("error"),
    run: fields.written("run"),
    promptContains: fields.written("prompt_contains"),
  };
}

export function readStandIn(value: YamlValue): StandIn {
  const fields = fieldsOf(value, "a stand-in", ["stdout", "stderr", "exit", "output"]);
  return {
    stdout: fields.text("stdout") ?? "",
    stderr: fields.text("stderr") ?? "",
    exitCode: fields.parsed("exit", z.int().min(0).max(255), "a whole number from 0 to 255") ?? 0,
    output: fields.text("output"),
  };
}

export function readAnswer(value: YamlValue): Answer {
  const fields = fieldsOf(value, "an ask", ["answer", "timeout", "files", "question_contains"]);
  fields.excludes("timeout", "answer", "files");
  return {
    timesOut: timesOut(fields),
    text: fields.text("answer") ?? "",
    files: readUploads(fields.get("files")),
    questionContains: fields.written("question_contains"),
  };
}

export function readDelivery(value: YamlValue): Delivery {
  const fields = fieldsOf(value, "a wait", ["payload", "timeout", "key"]);
  fields.excludes("timeout", "payload");
  const payload = fields.get("payload");
  return {
    timesOut: timesOut(fields),
    // A lone value reaches the next state as it was written: 007, not 7.
    payload: payload?.scalar === undefined
      ? fields.parsed("payload", z.json(), "JSON") as Json | undefined
      : payload.text,
    key: fields.written("key"),
  };
}

/** A lone text is the value of the first key. */
function fieldsOf(value: YamlValue, owner: string, keys: [string, ...string[]]): StrictFields {
  const members = value.scalar === undefined ? value.members : new Map([[keys[0], value]]);
  return new StrictFields({ ...value, members }, owner, keys);
}

function timesOut(fields: StrictFields): boolean {
  return fields.parsed("timeout", z.literal(true), "true, or leave it out") ?? false;
}

/** A path, a list of paths, or paths by slot name. */
function readUploads(files: YamlValue | undefined): Map<string, string> {
  const named = files?.members ??
    (files ? files.items ?? [files] : []).map((item) => [basename(item.text), item] as const);
  const uploads = new Map<string, string>();
  for (const [name, value] of named) {
    if (uploads.has(name)) {
      throw problemAt(value, `two uploads are named ${quote(name)}`, "Give files as NAME: PATH");
    }
    const path = resolve(dirname(value.file), value.text);
    if (!inspect(path)?.isFile) {
      throw problemAt(value, `there is no file ${quote(path)}`, "Give its path from this test");
    }
    uploads.set(name, path);
  }
  return uploads;
}
