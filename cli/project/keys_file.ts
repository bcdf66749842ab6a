import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { PERSON_NAME, PERSON_NAME_RULE } from "../../core/base/actor.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { removeIfThere, statIfThere, syncFolder } from "../../core/base/files.ts";
import { systemRandom } from "../../core/base/ids.ts";
import { didYouMean } from "../../core/base/text.ts";
import { KEY_SCOPES } from "../../protocol/key_scopes.ts";
import { QueueName } from "../../protocol/requests/workers.ts";
import type { KeySource } from "../../server/http/access/keys.ts";
import { type ApiKey, keyIdOf, nameOfKey } from "../../server/http/access/scopes.ts";
import { oneOf, Switch, Text, Texts } from "../values.ts";
import { prepareHome, type Project } from "./project.ts";
import { readToml } from "./toml_file.ts";

export const KeyText = Text.trim().regex(
  /^[!-~]+$/,
  "must be printable ASCII with no spaces, and not empty",
);

export const KeyName = Text.regex(PERSON_NAME, `must be made of ${PERSON_NAME_RULE}`);

const KeysFile = z.object({
  database_url: Text.optional(),
  notify_url: Text.optional(),
  notify_secret: Text.optional(),
  redact_key: Text.optional(),
  forward_headers: Texts.optional(),
  webhook_secrets: z.record(z.string(), Text, "must be a table: [webhook_secrets]").optional(),
  key: z.array(
    z.object({
      key: KeyText,
      name: KeyName.optional(),
      act_as: Switch.optional(),
      scopes: z.array(oneOf(KEY_SCOPES), 'must be a list, such as ["read"]').min(
        1,
        "must not be empty",
      ),
      queues: z.array(QueueName, 'must be a list, such as ["gpu"]').min(1, "must not be empty")
        .optional(),
      projects: z.array(Text, 'must be a list, such as ["support"]').min(1, "must not be empty")
        .optional(),
    }),
    "must be written as [[key]] tables",
  ).optional(),
});

export function keysFileOf({ homeDir }: Project): string {
  return join(homeDir, "keys.toml");
}

export function loadSecrets(project: Project): z.infer<typeof KeysFile> {
  const file = keysFileOf(project);
  // A misspelt "projects" would let a key into every project, so this is no mere warning.
  const secrets = readToml(file, KeysFile, ({ location, key, known }) => {
    refuseMisplaced(location, key);
    throw new RaylineError({
      code: "bad_config",
      message: `${location}: unknown key "${key}"`,
      hint: `The keys here are ${known.join(", ")}`,
    });
  });
  for (const name of Object.keys(secrets.webhook_secrets ?? {})) refuseMisplaced(file, name);
  return secrets;
}

/** In TOML, a line that is added at the end of the file belongs to the last table. */
function refuseMisplaced(location: string, key: string): void {
  if (key === "key" || !Object.hasOwn(KeysFile.shape, key)) return;
  throw new RaylineError({
    code: "bad_config",
    message: `${location}: ${key} is inside a table`,
    hint: "Move it to the top of the file, above the first line in brackets",
  });
}

/** The file's keys as they change, after those that cannot. */
export function keySourceOf(project: Project, fixed: ApiKey[]): KeySource {
  const file = keysFileOf(project);
  let lastStamp: string | undefined;
  return {
    readIfChanged() {
      const { ino, size, mtime } = statIfThere(file) ?? {};
      const stamp = `${ino} ${size} ${mtime?.getTime()}`;
      if (stamp === lastStamp) return undefined;
      lastStamp = stamp;
      return [...fixed, ...loadSecrets(project).key ?? []];
    },
    watch(onChange, onError) {
      // A daemon that leads again starts from the keys of its start-up, which may be revoked.
      lastStamp = undefined;
      let watcher: Deno.FsWatcher | undefined;
      (async () => {
        // The folder, since the file is replaced and may not be there yet.
        watcher = Deno.watchFs(project.homeDir, { recursive: false });
        for await (const { paths } of watcher) {
          if (paths.some((path) => path.endsWith(basename(file)))) onChange();
        }
      })().catch((error: unknown) => onError(new Error(`Cannot watch ${file}: ${explain(error)}`)));
      return { [Symbol.dispose]: () => watcher?.[Symbol.dispose]() };
    },
  };
}

/** The same text for the same keys. Unset while the file cannot be read. */
export function keyIdsOf(project: Project, fixed: ApiKey[]): string | undefined {
  try {
    return [...new Set([...fixed, ...loadSecrets(project).key ?? []].map(keyIdOf))].sort().join();
  } catch {
    return undefined;
  }
}

export function addKey(project: Project, fields: Omit<ApiKey, "key">): ApiKey {
  const added = { key: `ray_${systemRandom.hex(48)}`, ...fields };
  editKeys(project, (text, keys) => {
    if (fields.name !== undefined && keys.some(({ name }) => name === fields.name)) {
      throw new RaylineError({
        code: "conflict",
        message: `There is a key named "${fields.name}" already`,
        hint: `Choose another name, or replace it after ray keys revoke ${fields.name}`,
      });
    }
    const opening = text.trimEnd() || "# Secrets. Keep this file out of version control.";
    const lines = Object.entries(added).filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
    return { text: `${opening}\n\n[[key]]\n${lines.join("\n")}\n`, keys: [...keys, added] };
  });
  return added;
}

/** Takes out every key of that name. The rest of the file stays as it was written. */
export function revokeKey(project: Project, name: string): void {
  editKeys(project, (text, keys) => {
    if (!keys.some((key) => nameOfKey(key) === name)) {
      throw new RaylineError({
        code: "not_found",
        message: `${keysFileOf(project)} has no key named ${JSON.stringify(name)}`,
        hint: didYouMean(name, keys.map(nameOfKey)) ?? "See ray keys list",
      });
    }
    let index = 0;
    const tables = text.split(/^(?=[ \t]*\[)/m).map((table) => {
      const key = /^\s*\[\[\s*key\s*\]\]/.test(table) ? keys[index++] : undefined;
      if (!key || nameOfKey(key) !== name) return table;
      // A comment at its end is about the next table.
      return /(?:^[ \t]*#.*\r?\n)*$(?!\s*\S)/m.exec(table.trimEnd() + "\n")?.[0] ?? "";
    });
    return { text: tables.join(""), keys: keys.filter((key) => nameOfKey(key) !== name) };
  });
}

/** Replaces the file whole, so that the daemon never reads half of it. */
function editKeys(
  project: Project,
  edit: (text: string, keys: ApiKey[]) => { text: string; keys: ApiKey[] },
): void {
  prepareHome(project);
  using lock = Deno.openSync(join(project.homeDir, "keys.lock"), {
    create: true,
    write: true,
    mode: 0o600,
  });
  lock.lockSync(true);
  const isThere = statIfThere(keysFileOf(project)) !== undefined;
  const file = isThere ? Deno.realPathSync(keysFileOf(project)) : keysFileOf(project);
  const { text, keys } = edit(
    isThere ? Deno.readTextFileSync(file) : "",
    loadSecrets(project).key ?? [],
  );
  const draft = `${file}.new`;
  try {
    Deno.writeTextFileSync(draft, text, { mode: 0o600 });
    if (keysIn(draft)?.join() !== keys.map(({ key }) => key).join()) {
      throw new RaylineError({
        code: "bad_config",
        message: `Cannot change ${file}, since its keys are not plain [[key]] tables`,
        hint: "Edit it by hand. A running daemon picks that up",
      });
    }
    using written = Deno.openSync(draft);
    written.syncSync();
    Deno.renameSync(draft, file);
    syncFolder(dirname(file));
  } finally {
    removeIfThere(draft);
  }
}

/** Unset if the file cannot be read. */
function keysIn(file: string): string[] | undefined {
  try {
    return (readToml(file, KeysFile, () => {}).key ?? []).map(({ key }) => key);
  } catch {
    return undefined;
  }
}
