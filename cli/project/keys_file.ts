import { join } from "node:path";
import * as z from "zod";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { systemRandom } from "../../core/base/ids.ts";
import { type ApiKey, KEY_SCOPES } from "../../server/http/access/scopes.ts";
import { oneOf, Text, Texts } from "../values.ts";
import type { Project } from "./project.ts";
import { readToml } from "./toml_file.ts";

export const KeyText = Text.trim().regex(
  /^[!-~]+$/,
  "must be printable ASCII with no spaces, and not empty",
);

const KeysFile = z.object({
  notify_url: Text.optional(),
  notify_secret: Text.optional(),
  redact_key: Text.optional(),
  forward_headers: Texts.optional(),
  webhook_secrets: z.record(z.string(), Text, "must be a table: [webhook_secrets]").optional(),
  key: z.array(
    z.object({
      key: KeyText,
      scopes: z.array(oneOf(KEY_SCOPES), 'must be a list, such as ["read"]').min(
        1,
        "must not be empty",
      ),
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
  // A misspelt "projects" would let a key into every project, so this is no mere warning.
  return readToml(keysFileOf(project), KeysFile, ({ location, key, known }) => {
    throw new RaylineError({
      code: "bad_config",
      message: `${location}: unknown key "${key}"`,
      hint: `The keys here are ${known.join(", ")}`,
    });
  });
}

export function addAdminKey(project: Project): ApiKey {
  const file = keysFileOf(project);
  const key = `ray_${systemRandom.hex(48)}`;
  const opening = statIfThere(file)
    ? "\n"
    : "# Secrets. Keep this file out of version control.\n\n";
  Deno.writeTextFileSync(file, `${opening}[[key]]\nkey = "${key}"\nscopes = ["admin"]\n`, {
    append: true,
    mode: 0o600,
  });
  return { key, scopes: ["admin"] };
}
