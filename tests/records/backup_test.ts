import { readFileSync, readlinkSync, statSync } from "node:fs";
import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { isAlive, until } from "../support/until.ts";
import { endedStateRun, filesUnder, NOTE } from "./support.ts";

const FLOWS = {
  ...NOTE,
  "review/workflow.yaml": "",
  "review/START.sh": `echo '<call return="PUBLISH">DRAFT</call>'`,
  "review/DRAFT.sh": `cd "$RAYMOND_TASK_FOLDER"; echo draft > text; ln -s text link
    echo '<ask next="SIGN" upload_slots="scan" display_files="text">Good?</ask>'`,
  "review/SIGN.sh":
    `echo "$RAYMOND_INPUT" >> "$RAYMOND_TASK_FOLDER/text"; echo '<result></result>'`,
  "review/PUBLISH.sh": `cp "$RAYMOND_TASK_FOLDER/text" published; touch "$(dirname "$0")/ran"
    echo "<result>$RAYMOND_TASK_FOLDER</result>"`,
  "slow/workflow.yaml": "",
  "slow/START.sh":
    `if [ -e quick ]; then echo '<result>ok</result>'; else echo $$ > pid; sleep 600; fi`,
};

async function sign(daemon, run) {
  const ask = await run.nextAsk();
  const form = new FormData();
  form.set("response", "signed");
  form.set("scan", new File(["ink"], "scan"));
  expect((await daemon.post(ask.path, form)).status).toBe(200);
  return ask;
}

const snapshotOf = (dir) =>
  filesUnder(dir).filter((file) => !file.includes("serve-state"))
    .map((file) => [file, readFileSync(file, "utf8")]);

Deno.test("a live daemon's backup goes on elsewhere, and leaves the original alone", async () => {
  await using old = createProject(FLOWS);
  await using fresh = createProject({ ...FLOWS, quick: "" });
  using shelf = createFolder();
  const original = await old.serve(["--root", "."]);
  const ended = await endedStateRun(original, "note", { input: "kept" });
  const waiting = await original.start("review");
  await waiting.nextAsk();
  const busy = await original.start("slow");
  const pid = await until(() => old.read("pid"));

  expect(await old.ray("backup", shelf.path("new/monday"))).toMatchObject({ code: 0, stderr: "" });
  const before = snapshotOf(old.dir);
  expect(statSync(shelf.path("new/monday/ray.runs.db")).mode & 0o777).toBe(0o600);
  expect(await fresh.ray("restore", shelf.path("new/monday"))).toMatchObject({ code: 0 });
  const copy = await fresh.serve(["--root", "."]);
  expect((await copy.get("/v1/api/audit?action=list_run_events")).body).toHaveLength(1);

  const run = copy.run(waiting.id);
  const ask = await sign(copy, run);
  expect((await copy.get(`${ask.path}/files/text`)).body).toBe("draft\n");
  const taskFolder = fresh.path(`.raymond/tasks/${run.id}/main`);
  expect(await run.ended()).toMatchObject({ status: "completed", result: taskFolder });
  expect(fresh.read("published")).toBe("draft\nsigned\n");
  expect(readFileSync(`${taskFolder}/asks/${ask.ask_id}/scan`, "utf8")).toBe("ink");
  expect(fresh.has("review/ran")).toBe(true);
  expect(readlinkSync(`${taskFolder}/link`)).toBe("text");
  expect((await copy.run(busy.id).ended()).status).toBe("completed");
  expect(fresh.read(`.raymond/tasks/${ended.id}/main/note`)).toBe("kept\n");
  await copy.call("DELETE", ended.path);
  expect(fresh.has(`.raymond/tasks/${ended.id}`)).toBe(false);

  expect(snapshotOf(old.dir)).toEqual(before);
  expect(isAlive(pid)).toBe(true);
  expect((await fresh.ray("restore", shelf.path("new/monday"))).stderr).toContain("is running");
});

Deno.test("task folders from outside the project are restored inside the new one", async () => {
  using outside = createFolder();
  const config = `[raymond]\ntask_folder_pattern = "${outside.dir}/{{workflow_id}}"`;
  await using old = createProject({ ...FLOWS, ".raymond/config.toml": config });
  await using fresh = createProject();
  const waiting = await (await old.serve(["--root", "."])).start("review");
  await waiting.nextAsk();
  await old.ray("backup", "copy");
  expect((await old.ray("backup", "copy")).stderr).toContain("is not an empty folder");

  const restore = () => fresh.ray("restore", old.path("copy"));
  const traces = readFileSync(old.path("copy/ray.db"));
  old.write({ "copy/ray.db": "not a database" });
  expect((await restore()).code).toBe(1);
  expect(filesUnder(fresh.path(".raymond/serve-state"))).toEqual([]);
  old.write({ "copy/ray.db": traces });
  const text = `.raymond/restored/tasks/${waiting.id}/text`;
  fresh.write({ [text]: "newer\n", [`${text}.before-restore`]: "older\n" });
  expect(await restore()).toMatchObject({ code: 0, stderr: expect.stringContaining("is kept as") });
  expect(["", ".before-restore", ".before-restore-2"].map((ending) => fresh.read(text + ending)))
    .toEqual(["draft\n", "older\n", "newer\n"]);
  expect((await restore()).stderr).toContain("replaces no store");
  if (!fresh.database) {
    fresh.remove(".raymond/serve-state/ray.db");
    expect((await fresh.ray("restore", old.path("copy"), "--runs-data", "off")).code).toBe(0);
    expect(fresh.has(".raymond/serve-state/ray.db")).toBe(true);
  }

  fresh.write({ "review/.keep": "" });
  const copy = await fresh.serve();
  const run = copy.run(waiting.id);
  await sign(copy, run);
  expect((await run.ended()).result).toBe(fresh.path(`.raymond/restored/tasks/${run.id}`));
  expect(outside.read(`${run.id}/text`)).toBe("draft\n");
});

sqliteTest("with no store there is no backup, and a plain folder is none", async () => {
  await using project = createProject({ "folder/file": "" });
  expect((await project.ray("backup", "copy")).stderr).toContain("nothing to back up");
  expect((await project.ray("restore", "folder")).stderr).toContain("is not a whole backup");
  expect([project.has("copy"), project.has(".raymond")]).toEqual([false, false]);
});
