import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { filesUnder, rowsOf } from "../records/support.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";

/** Whole pages, of the tables and of their indexes. */
function bytesIn(project, ...tables) {
  const sql = `SELECT sum(pgsize) AS bytes FROM dbstat JOIN sqlite_schema USING (name)
    WHERE tbl_name IN ('${tables.join("', '")}')`;
  return rowsOf(project.path(".raymond/state/ray.runs.db"), sql)[0].bytes;
}

export async function checkpoints() {
  await using project = createProject({
    "flow/START.sh": `n=$((RAYMOND_INPUT + 1))
      if ((n < 1000)); then echo "<call return='BACK' input='$n'>START</call>"
      else echo "<result>$n</result>"; fi`,
    "flow/BACK.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });
  equal((await project.ray("flow")).stdout, "1000\n");
  const bytes = bytesIn(project, "checkpoints") / 1999;
  return `A checkpoint of a run that calls 1,000 deep: ${bytes.toFixed(0)} bytes a step`;
}

/** The answers are random, so that they hardly compress. */
export async function conversation() {
  const turns = 200;
  await using model = startMockModel(() => {
    const tag = model.requests.length < turns ? "<goto>START</goto>" : "<result>done</result>";
    return `${randomBytes(750).toString("base64")}\n${tag}`;
  });
  using home = createFolder();
  const env = await claudeEnv(model, home.dir);
  await using project = createProject({ "flow/START.md": "Go on." }, env);
  equal((await project.ray("flow", "--dangerously-skip-permissions=false")).stdout, "done\n");
  const [file] = filesUnder(`${env.CLAUDE_CONFIG_DIR}/projects`)
    .filter((name) => name.endsWith(".jsonl"));
  // Claude Code also logs its requests there, which a conversation does not need.
  const transcript = Deno.readTextFileSync(file).replace(/^.*"type":"api-request.*\n/gm, "");
  const bytes = bytesIn(project, "blobs", "blob_refs", "saved_conversations", "checkpoints");
  return `A conversation of ${turns} turns with Claude Code: ${bytes} bytes in the store, ` +
    `${(bytes / transcript.length).toFixed(2)}x its final transcript of ${transcript.length}`;
}
