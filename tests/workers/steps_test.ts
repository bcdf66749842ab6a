import { expect } from "expect";
import { until } from "../support/until.ts";
import { sh } from "../workspaces/repository.ts";
import { createFleet, linkTo } from "./fleet.ts";

Deno.test("a queue's steps run on its worker, and the task folder follows the agent", async () => {
  await using fleet = await createFleet({
    "START.sh": `cd "$RAYMOND_TASK_FOLDER"; mkdir deep; echo "$WHO $SEEN" > deep/log; echo x > gone
      echo "<goto input='$PWD/deep/log'>FAR</goto>"`,
    "FAR.sh": `. "$(dirname "$0")/lib/greet"; [ ! -e "$(dirname "$0")/.env" ] || exit 1
      echo "$WHO $SEEN $GIVEN $(greet) \${SECRET-none}" >> "$RAYMOND_INPUT"; touch here
      cd "$RAYMOND_TASK_FOLDER"; rm gone; ln -s deep/log link; echo 'echo ran' > tool; chmod +x tool
      echo "<ask next='READ' display_files='deep/log' upload_slots='scan'>Look</ask>"`,
    "READ.sh": `cd "$RAYMOND_TASK_FOLDER"; cat "asks/$RAYMOND_ASK_ID/scan" >> deep/log
      echo "<goto input='$PWD/link'>BACK</goto>"`,
    "BACK.sh": `cd "$RAYMOND_TASK_FOLDER"
      echo "<result>$(cat "$RAYMOND_INPUT")|$WHO $(./tool) $(ls | xargs)</result>"`,
    "lib/greet": "greet() { echo hello; }",
    ".env": "private",
  }, {
    env: { SECRET: "the daemon's" },
    manifest: `queue: far
environment: { SEEN: "\${WHO}" }
state_options: { START: { queue: local }, BACK: { queue: local } }`,
  });
  const one = await fleet.worker("one");
  const run = await fleet.start("flow", { environment: { GIVEN: "given" } });

  const ask = await run.nextAsk();
  const lines = "daemon daemon\none one given hello none\n";
  expect((await fleet.get(`${ask.path}/files/log`)).body).toBe(lines);
  const form = new FormData();
  form.append("scan", new Blob(["ink"]), "scan.txt");
  expect((await fleet.post(ask.path, form)).status).toBe(200);

  expect((await run.ended()).result).toBe(`${lines}ink|daemon ran asks deep link tool`);
  expect([one.folder.has("here"), fleet.folder.has("here")]).toEqual([true, false]);
  await until(() => [...Deno.readDirSync(one.folder.path(".raymond/worker/runs"))].length === 0);
  expect([...fleet.logged, ...one.logged].filter(({ level }) => level !== "info")).toEqual([]);
});

Deno.test("a turn on a worker asks, is steered and charged, outlives a restart, and is cancelled", async () => {
  await using fleet = await createFleet({
    "START.md": "---\npermissions: ask\n---\nWrite to {{task_folder}}, then stop",
    "HANG.md": "Hang",
    "TIDY.sh":
      'echo "$WHO $RAYMOND_INPUT" > "$RAYMOND_TASK_FOLDER/tidied"; echo "<result></result>"',
  }, { manifest: "queue: far\nfinally: TIDY" });
  const told = [];
  const one = await fleet.worker("one", {
    async model(turn, number) {
      if (number > 1) return { hang: true };
      turn.onMessage(({ text }) => told.push(text));
      const request = { tool: "Bash", input: {}, command: "push" };
      return await turn.askPermission(request) ? "<goto>HANG</goto>" : "denied";
    },
  });
  const run = await fleet.start("flow");
  const ask = await run.nextAsk();
  const [{ prompt, substituted: [{ from, to }] }] = one.turns;
  expect(prompt.slice(from, to)).toMatch(one.folder.path(".raymond/worker/runs"));
  expect(prompt.slice(to)).toBe(", then stop");

  await fleet.restart({ downMs: 29_000 });
  await fleet.post(`/v1/api/runs/${run.id}/tell`, { text: "Gently" });
  await until(() => told.length > 0);
  await ask.answer("allow");
  await until(() => one.turns.length === 2);
  expect(told).toEqual([expect.stringContaining("Gently")]);
  expect(one.turns[1].history).toMatchObject({ kind: "continue", conversation: { id: "c1" } });

  // The daemon was away, and not the worker, whether or not that has called again by now.
  await fleet.restart();
  expect((await fleet.get(`/v1/api/runs/${run.id}/overview`)).body.run.present.sentence)
    .toMatch(/^Running main\/HANG/);

  await run.cancel();
  expect(await run.ended()).toMatchObject({ status: "cancelled", cost_usd: 0.01 });
  expect(one.turns[1].signal.aborted).toBe(true);
  expect(fleet.folder.read(`.raymond/tasks/${run.id}/main/tidied`)).toBe("one cancelled\n");
  expect(fleet.turns).toEqual([]);
});

Deno.test("a worktree goes between machines, joins its children's work, and ends as a branch of the daemon's", async () => {
  const work = (name) => `echo "$WHO" >> ${name}; git add -A; git commit -qm ${name}`;
  await using fleet = await createFleet({
    "START.sh": `${work("first")}; touch ignored-cache; echo "<goto>HOME</goto>"`,
    "HOME.sh": `git commit -q --amend -m amended; echo "$WHO" > loose; echo "<goto>SPLIT</goto>"`,
    "SPLIT.sh": `[ -e ignored-cache ] && ${work("second")} || exit 1
      echo '<fork workspace="own">CHILD</fork><join>MERGE</join>'`,
    "CHILD.sh": `${work("child")}; echo "<goto>OTHER</goto>"`,
    "OTHER.sh": `${work("child")}; echo note > "$RAYMOND_TASK_FOLDER/note"
      echo "<result>$RAYMOND_TASK_FOLDER/note</result>"`,
    "MERGE.sh": `git merge -q "$RAY_BRANCH.main_child1" >&2
      echo "<result>$(cat first loose child "$(cut -d'"' -f8 "$RAY_INPUT_FILE")" | xargs)</result>"`,
  }, {
    manifest: `queue: far\nworkspace: worktree
state_options: { HOME: { queue: local }, OTHER: { queue: gpu } }`,
  });
  const one = await fleet.worker("one");
  await fleet.worker("two", { queues: ["gpu"] });
  // Neither clone has this commit yet.
  fleet.sh("git commit -q --allow-empty -m Base");
  const run = await fleet.start("flow");

  expect(await run.ended()).toMatchObject({ result: "one daemon one two note" });
  const path = `/v1/api/runs/${run.id}`;
  await until(async () => (await fleet.get(path)).body.workspaces.every(({ path }) => !path));
  expect(fleet.sh(`git log --format=%s ray/${run.id} | xargs`))
    .toBe("child child second amended Base First");
  expect((await fleet.get(`${path}/patch`)).body).toContain("+++ b/loose\n@@ -0,0 +1 @@\n+daemon");
  await until(() =>
    sh(one.folder.dir, "ls .raymond/worktrees .raymond/worker/runs | wc -l") === "3"
  );

  const fork = await fleet.post(`${path}/fork`, { at: "MERGE" });
  expect(await fleet.run(fork.body.run_id).ended()).toMatchObject({
    result: "one daemon one two note",
  });
});

Deno.test("an agent stays with its worker until that is lost, which then is fenced and sets its files aside", async () => {
  await using fleet = await createFleet({
    "START.sh": `echo "$WHO" > log; echo "<ask next='WORK'>Go on?</ask>"`,
    "WORK.sh":
      `echo "$WHO" | tee -a log > "$RAYMOND_TASK_FOLDER/$WHO"; git add -A; git commit -qm Work
      [ "$WHO" = two ] || { touch "$RAY_REPOSITORY/began"; sleep 600; }
      echo "<ask next='END'>And on?</ask>"`,
    "END.sh": `echo "<result>$WHO: $(cat log | xargs), $(ls "$RAYMOND_TASK_FOLDER")</result>"`,
  }, { manifest: "queue: far\nworkspace: worktree" });
  using link = linkTo(fleet.url);
  const one = await fleet.worker("one", { url: link.url });
  const run = await fleet.start("flow");
  const first = await run.nextAsk();
  const two = await fleet.worker("two");
  await first.answer("yes");
  await until(() => one.folder.has("began"));

  link.cut();
  fleet.clock.advance(60_000);
  const second = await run.nextAsk();
  await two[Symbol.asyncDispose]();
  fleet.clock.advance(60_000);
  link.mend();
  await until(() => !fleet.daemon.runtime.remote.all().some(({ id }) => id.startsWith(two.id)));
  await until(() => link.calls.some((call) => call.includes('"interrupted"')));
  await second.answer("yes");

  expect((await run.ended()).result).toBe("one: one two, two");
  expect(sh(one.folder.dir, "cat .raymond/worktrees/*.outdated-*/log | xargs")).toBe("one one");
  expect(sh(one.folder.dir, "git branch --list '*.outdated-*' | wc -l")).toBe("1");
});

Deno.test("a reply that is lost repeats no step, and a lost worker's at_most_once step is not run again", async () => {
  await using fleet = await createFleet({
    "START.sh": 'echo START >> ran; echo "<goto>PAY</goto>"',
    "PAY.sh": "echo PAY >> ran; sleep 600",
  }, {
    manifest:
      "queue: far\nstate_options: { START: { effect: at_most_once }, PAY: { effect: at_most_once } }",
  });
  using link = linkTo(fleet.url, { losesFirstReplyTo: "/exchange" });
  const one = await fleet.worker("one", { url: link.url });
  const run = await fleet.start("flow");
  await until(() => one.folder.has("ran") && one.folder.read("ran").includes("PAY"));
  link.cut();
  fleet.clock.advance(60_000);

  expect((await run.ended()).result).toMatch(/went silent.*outcome is unknown/);
  expect(one.folder.read("ran")).toBe("START\nPAY\n");
  link.mend();
});

Deno.test("a worker whose files are wiped builds them again, past the commits of a step that was cut off", async () => {
  await using fleet = await createFleet({
    "START.sh": 'echo kept | tee loose > "$RAYMOND_TASK_FOLDER/note"; echo "<goto>WORK</goto>"',
    "WORK.sh": `git commit -q --allow-empty -m "$WHO"
      [ "$WHO" = again ] || { touch "$RAY_REPOSITORY/began"; sleep 600; }
      echo "<result>$(git log --format=%s | xargs) $(cat loose "$RAYMOND_TASK_FOLDER/note" | xargs)</result>"`,
  }, { manifest: "queue: far\nworkspace: worktree" });
  using link = linkTo(fleet.url);
  const one = await fleet.worker("one", { url: link.url });
  const run = await fleet.start("flow");
  await until(() => one.folder.has("began"));
  link.cut();
  await one[Symbol.asyncDispose]();
  sh(one.folder.dir, "rm -rf .raymond");
  fleet.clock.advance(60_000);
  await fleet.worker("again", { folder: one.folder });

  expect((await run.ended()).result).toBe("again First kept kept");
});

Deno.test("a secret of a worker's environment, or of the daemon's, is in no trace", async () => {
  await using fleet = await createFleet({
    "START.sh":
      `echo "<goto input='$DEPLOY_KEY $(cut -d: -f3 <<<$DB | cut -d@ -f1) $WHO'>HERE</goto>"`,
    "HERE.sh": 'echo "<result>$RAYMOND_INPUT $DEPLOY_KEY</result>"',
  }, {
    manifest: "queue: far\nstate_options: { HERE: { queue: local } }",
    env: { DEPLOY_KEY: "hush-daemon" },
  });
  await fleet.worker("builder", { env: { DEPLOY_KEY: "hush-worker", DB: "db://u:hush-url@host" } });
  const run = await fleet.start("flow");
  expect((await run.ended()).result).toBe("hush-worker hush-url builder hush-daemon");
  const { trace_id: traceId } = (await fleet.get(`/v1/api/runs/${run.id}`)).body.run;
  const trace = JSON.stringify((await fleet.get(`/v1/api/traces/${traceId}`)).body);
  expect(trace).toContain("[redacted] [redacted] builder [redacted]");
  expect(trace).not.toContain("hush");
});
