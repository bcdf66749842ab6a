// The file in which an agent CLI keeps a conversation, one JSON entry a line. It is outside the
// folders that `ray` may open, so bash reads and writes it.

import { Buffer } from "node:buffer";
import type { JsonObject } from "../../base/json.ts";
import { Excerpt } from "../../base/text.ts";
import type { ProcessSpec, Slot } from "../processes/process.ts";

/** How one CLI keeps its conversations. */
export interface ConversationFormat {
  /**
   * Bash that is given `$id` and `$session_dir`, in the turn's folder. It sets `candidates` to the
   * files that may hold the conversation, and `usual` to one in which the CLI would find it.
   */
  locate: string;
  /** Bash that follows `locate`, and sets `candidates` to the files of this folder's conversations. */
  listFolder(cwd: string): string;
  /** The environment variables that `locate` reads, other than HOME. */
  folderVariables: string[];
  /** The field that holds an entry's unique id. */
  idField: string;
  /** Fields that the CLI rewrites in every entry when it copies a conversation for a branch. */
  stampedFields: string[];
  /** Makes an entry part of the conversation `id`, for a copy under a new id. */
  setId(entry: JsonObject, id: string): void;
  /** The types of entry that a conversation can go on without. */
  skippedTypes: unknown[];
}

/** Where a turn runs. The file is handled with the same variables and the same confinement. */
export interface TurnSite extends Pick<ProcessSpec, "cwd" | "env"> {
  /** The manifest's `backend.options`. */
  options: JsonObject;
  reserve(): Promise<Slot>;
}

const NOT_FOUND_STATUS = 3;
const IDLE_TIMEOUT_MS = 60_000;

// A link is not followed, since a confined step may have planted it.
const CHOOSE_NEWEST = `
file=
for candidate in "\${candidates[@]}"; do
  [[ -f $candidate && ! -L $candidate && $candidate -nt $file ]] && file=$candidate
done`;

const READ = `[ -n "$file" ] || exit ${NOT_FOUND_STATUS}; exec cat -- "$file"`;

// A file's name ends in its id. One folder may hold the files of several working folders.
const NAME_LATEST = `
file=
for candidate in "\${candidates[@]}"; do
  [[ -f $candidate && $candidate -nt $file ]] && grep -qF -e "$1" -- "$candidate" && file=$candidate
done
file=\${file%.jsonl}
printf %s "\${file##*[/_]}"`;

// Claude Code deletes old files as it starts, so we touch one that is about to be used.
const HOLDS = `
[ -n "$file" ] && grep -qF -e "$1" -- "$file" || exit ${NOT_FOUND_STATUS}
touch -- "$file"`;

// The size is checked because the input also ends when ray dies.
const WRITE = `
file=\${file:-$usual}
umask 077
mkdir -p -- "\${file%/*}" && draft=$(mktemp "$file.XXXXXX") || exit
cat >"$draft" && (($(wc -c <"$draft") == $1)) && mv -f -- "$draft" "$file" && exit
rm -f -- "$draft"
exit 1`;

export class ConversationFile {
  readonly format: ConversationFormat;
  readonly id: string;
  readonly #site: TurnSite;

  constructor(format: ConversationFormat, id: string, site: TurnSite) {
    this.format = format;
    this.id = id;
    this.#site = site;
  }

  /** The id of the conversation that was last written to in the site's folder, if it has any. */
  static async latestId(format: ConversationFormat, site: TurnSite): Promise<string | undefined> {
    let id = "";
    await new ConversationFile(format, "latest", site).#run(
      "look for",
      format.listFolder(site.cwd) + NAME_LATEST,
      { argument: `"cwd":${JSON.stringify(site.cwd)}`, onText: (text) => void (id += text) },
    );
    return id || undefined;
  }

  /** Passes on its text in pieces. False if there is no such file. */
  read(onText: (text: string) => void | Promise<void>): Promise<boolean> {
    return this.#run("read", READ, { onText });
  }

  /**
   * Whether the file contains that entry or, with no `entryId`, any. A crash may leave one with
   * only the CLI's own notes, from which it cannot go on.
   */
  holds(entryId?: string): Promise<boolean> {
    const field = `"${this.format.idField}":${
      entryId === undefined ? "" : JSON.stringify(entryId)
    }`;
    return this.#run("look for", HOLDS, { argument: field });
  }

  async write(text: string): Promise<void> {
    await this.#run("write", WRITE, { argument: String(Buffer.byteLength(text)), stdin: text });
  }

  async #run(
    verb: string,
    action: string,
    { argument = "", stdin, onText }: {
      argument?: string;
      stdin?: string;
      onText?: (text: string) => void | Promise<void>;
    },
  ): Promise<boolean> {
    const { cwd, env, options, reserve } = this.#site;
    // The id becomes part of a path.
    if (!/^[\w.-]+$/.test(this.id)) return false;
    // The turn may have removed its own folder.
    const opening = 'id=$1 session_dir=$2; cd -- "$3" 2>/dev/null; shift 3';
    const script = [opening, this.format.locate, CHOOSE_NEWEST, action].join("\n");
    const words = [this.id, String(options.session_dir ?? ""), cwd, argument];
    const stderr = new Excerpt();
    const end = await (await reserve()).run({
      argv: ["bash", "--norc", "-c", script, "ray", ...words],
      cwd: "/",
      env,
      stdin,
      idleTimeoutMs: IDLE_TIMEOUT_MS,
      // A turn that was stopped is saved too.
      signal: new AbortController().signal,
      onOutput: (stream, text) => stream === "stdout" ? onText?.(text) : stderr.add(text),
    });
    if (end.kind === "exited" && [0, NOT_FOUND_STATUS].includes(end.code)) return end.code === 0;
    const cause = end.kind === "not_started" ? end.reason : stderr.tail.trim() || end.kind;
    throw new Error(`Cannot ${verb} the file of conversation ${this.id}: ${cause}`, {
      // The OS's error text comes last. `isDiskFull` looks for it in the cause.
      cause: new Error(cause.split(": ").at(-1)),
    });
  }
}
