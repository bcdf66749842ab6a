// The pages of docs/, which the build packs into the program.

import { fileURLToPath } from "node:url";
import { namesIn } from "../core/base/files.ts";
import { unpackJson } from "../core/base/packed_json.ts";

/** The build sets this to the pages as compressed JSON. It is unset when run from source. */
declare const BUNDLED_MANUAL: string | undefined;

export interface Page {
  /** Its file's name, without `.md`. */
  topic: string;
  title: string;
  text: string;
}

export function manual(): Page[] {
  return typeof BUNDLED_MANUAL === "string" ? unpackJson(BUNDLED_MANUAL) : readPages();
}

function readPages(): Page[] {
  const folder = fileURLToPath(new URL("../docs/", import.meta.url));
  return namesIn(folder).filter((name) => name.endsWith(".md")).sort().map((name) => {
    const topic = name.replace(/\.md$/, "");
    const text = withoutPadding(Deno.readTextFileSync(folder + name));
    return { topic, title: /^# (.+)/m.exec(text)?.[1] ?? topic, text };
  });
}

/** The formatter pads a table's cells to the widest, which wraps on a terminal and costs tokens. */
function withoutPadding(markdown: string): string {
  return markdown.replace(
    /^\|.*\|$/gm,
    (row) => row.replace(/ {2,}\|/g, " |").replace(/-{4,}(?=:? \|)/g, "---"),
  );
}
