// The command line in a project whose daemon is on PostgreSQL.

import { expect } from "expect";
import { createDatabase, postgresTest } from "../support/postgres.ts";
import { freePort } from "../support/free_port.ts";
import { createProject } from "../support/ray.ts";

const NO_DATABASE = { RAY_DATABASE_URL: "" };
const FLOW = {
  "flow/workflow.yaml": "",
  "flow/START.sh": `echo kept > "$RAYMOND_TASK_FOLDER/note"; echo '<ask next="END">Go on?</ask>'`,
  "flow/END.sh": `{ env; ps -Aww -o args | grep -a '^ray serve'; } > seen
    echo "<result>$(cat "$RAYMOND_TASK_FOLDER/note")</result>"`,
};

postgresTest("a project moves up from SQLite, and then has no second store", async () => {
  using database = createDatabase({ isEmpty: true });
  await using project = createProject(FLOW, NO_DATABASE);
  const named = ["--database", database.url];
  const before = await project.serve(["--root", "."]);
  const { id } = await before.start("flow");
  await before.run(id).nextAsk();
  await before.process.kill("SIGTERM");

  expect((await project.ray("serve", ...named)).stderr).toContain("ray restore DIR --database URL");
  await project.ray("backup", "saved");
  const restored = await project.ray("restore", "saved", ...named);
  expect(restored).toMatchObject({ code: 0, stderr: expect.stringContaining("no longer used") });
  expect(restored.stdout).toContain("into the database");
  expect((await project.ray("doctor", ...named)).stdout).toMatch(/Fix: Delete .*ray\.runs\.db/);
  for (const command of [["serve"], ["serve", "list"], ["backup", "other"], ["doctor"]]) {
    expect((await project.ray(...command)).stderr).toContain("keeps its stores in PostgreSQL");
  }

  const daemon = await project.serve(["--root", ".", ...named]);
  expect((await project.ray("serve", "list", ...named)).stdout).toBe(`${id}\n`);
  await (await daemon.run(id).nextAsk()).answer("yes");
  expect((await daemon.run(id).ended()).result).toBe("kept");
  expect((await project.ray("runs", "list")).stdout).toContain("succeeded");

  const found = await daemon.get(`/v1/api/runs?q=${id}`);
  expect(found.body.runs).toHaveLength(1);
  const erasable = await daemon.post("/v1/api/runs", {
    definition_id: "flow",
    correlation: { user_id: "leaver" },
  });
  await daemon.run(erasable.body.run_id).nextAsk();
  await daemon.post(`/v1/api/runs/${erasable.body.run_id}/cancel`);
  expect((await daemon.call("DELETE", "/v1/api/subjects/leaver")).body.runs_erased).toBe(1);

  const { password } = new URL(database.url);
  expect(project.read("seen")).toContain("--database URL");
  expect(project.read("seen") + daemon.process.stderr).not.toContain(password);
  const grep = await project.spawn(["-rl", password, "."], { program: "grep" }).ended;
  expect(grep).toMatchObject({ code: 1, stdout: "" });

  project.write({ ".raymond/keys.toml": `database_url = "${database.url}"` });
  Deno.chmodSync(project.path(".raymond/keys.toml"), 0o600);
  expect(await project.ray("doctor", "--root", ".")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(database.name),
  });
  expect((await project.ray("backup", "later")).code).toBe(0);
  expect((await project.ray("prune", "--older-than", "0")).code).toBe(1);
  await daemon.process.kill("SIGTERM");
  expect((await project.ray("prune", "--older-than", "0")).stdout).toContain(
    "1 of the daemon's runs",
  );
});

postgresTest("a database that cannot be used is one error, and changes nothing", async () => {
  using database = createDatabase();
  await using project = createProject({}, NO_DATABASE);
  const wrong = [
    [database.url.replace(/:[^:]+@/, ":not-the-secret@"), "Check the user and the password"],
    [`postgres://ray:not-the-secret@127.0.0.1:${freePort()}/ray`, "Check that PostgreSQL is up"],
  ];
  for (const [url, fix] of wrong) {
    const { code, stderr } = await project.ray(
      "serve",
      "--port",
      `${freePort()}`,
      "--database",
      url,
    );
    expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringContaining(fix)]]);
    expect(stderr).not.toContain("not-the-secret");
  }
  expect(project.has(".raymond/serve-state")).toBe(false);
});
