// The files of `ray init` that are ray's own, and that follow its version: the schemas and the skill.

import { dirname, relative } from "node:path";
import { textIfThere } from "../../core/base/files.ts";
import { sha256 } from "../../core/base/ids.ts";
import { stdout } from "../terminal/output.ts";
import { SCHEMA_NAMES, type SchemaName, schemaOf } from "./schema.ts";
import skill from "./skill/SKILL.md" with { type: "text" };

export const SCHEMA_FOLDER = ".raymond/schemas";
export const SKILL_FILE = ".claude/skills/rayline/SKILL.md";

const NOTE = "ray init updates this file, unless you have edited it. checksum:";
const CHECKSUM = /(?<=checksum:)[\da-f]{16}/;

const schemaFileOf = (name: SchemaName): string => `${SCHEMA_FOLDER}/${name}.json`;

/** Adds the comment that shows an editor the schema of the file at `path`, if it has one. */
export function withSchemaLine(path: string, text: string): string {
  const link = (name: SchemaName) => relative(dirname(path), schemaFileOf(name));
  if (path === ".raymond/config.toml") return `#:schema ./${link("config")}\n\n${text}`;
  const name = /\/tests\/[^/]+\.yaml$/.test(path)
    ? "test"
    : path.endsWith("/workflow.yaml") && "manifest";
  return name ? `# yaml-language-server: $schema=${link(name)}\n${text}` : text;
}

export async function writeSchemasAndSkill(): Promise<void> {
  for (const name of SCHEMA_NAMES) {
    const schema = { $comment: NOTE, ...await schemaOf(name) };
    writeUnlessEdited(schemaFileOf(name), `${JSON.stringify(schema, null, 2)}\n`);
  }
  writeUnlessEdited(SKILL_FILE, `${skill}\n<!-- ${NOTE} -->\n`);
}

/** A file holds the checksum of its own text, so that any later version can tell an edit. */
function writeUnlessEdited(path: string, text: string): void {
  const wanted = withChecksum(text);
  // git may have checked it out with other line ends.
  const found = textIfThere(path)?.replaceAll("\r\n", "\n");
  if (found === wanted) return;
  if (found && (!CHECKSUM.test(found) || withChecksum(found.replace(CHECKSUM, "")) !== found)) {
    return stdout.line(`Kept ${path}, which has been edited. Remove it to get ray's own`);
  }
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, wanted);
  stdout.line(`${found ? "Updated" : "Created"} ${path}`);
}

function withChecksum(text: string): string {
  const checksum = sha256(text).slice(0, 16);
  return text.replace("checksum:", `checksum:${checksum}`);
}
