import { expect } from "expect";
import { FORM_HEADERS, formBytes, PNG, startUpload, treeOf } from "../support/forms.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const SHOWN = 'display_files="out/page.html:Page,scan.png"';

/** A world with one open ask that has these attributes. Its next state lists the ask's folder. */
async function askingWorld(attributes, options) {
  const world = await createWorld({
    "scan.png": PNG,
    "flow/START.sh": `cp scan.png "$RAYMOND_TASK_FOLDER"; cd "$RAYMOND_TASK_FOLDER"
      mkdir out; printf '<p>0123456789' > out/page.html; ln -s "$OLDPWD/scan.png" link
      echo '<ask next="NEXT" ${attributes}>Files?</ask>'`,
    "flow/NEXT.sh":
      'echo "<result>$RAYMOND_INPUT: $(LC_ALL=C ls -A "$RAYMOND_TASK_FOLDER/asks/$RAYMOND_ASK_ID" | tr "\\n" /)</result>"',
  }, options);
  const run = await world.start("flow");
  if (options?.failing) return Object.assign(world, { started: run });
  const ask = await run.nextAsk();
  const dir = world.folder.path(`.raymond/tasks/${run.id}/main/asks/${ask.ask_id}`);
  const upload = (parts, response) =>
    world.post(ask.path, formBytes(parts, response), FORM_HEADERS);
  return Object.assign(world, { started: run, ask, dir, upload });
}

Deno.test("an ask shows its files and slots, and keeps them with its answer for good", async () => {
  await using world = await askingWorld(`${SHOWN} upload_slots="photo:image/png|image/jpeg,notes"`);
  const { ask, started } = world;
  const shown = [
    { name: "Page", size: 13, content_type: "text/html; charset=utf-8", source: "display" },
    { name: "scan.png", size: PNG.length, content_type: "image/png", source: "display" },
  ];
  expect([ask.staged_files, ask.file_affordance]).toEqual([shown, {
    mode: "slot",
    slots: [{ name: "photo", mime: ["image/png", "image/jpeg"] }, { name: "notes" }],
    display_files: [{ source_path: "out/page.html", display_name: "Page" }, {
      source_path: "scan.png",
      display_name: "scan.png",
    }],
  }]);
  await world.restart();
  expect((await world.upload([["notes", "../any.png"], ["photo", "x.txt", PNG]], "Voilà")).status)
    .toBe(200);
  expect((await started.ended()).result).toBe("Voilà: Page/notes/photo/scan.png/");

  await world.restart();
  const uploaded = [
    { name: "notes", size: 4, content_type: "text/plain", source: "upload" },
    { name: "photo", size: PNG.length, content_type: "image/png", source: "upload" },
  ];
  expect((await world.get(`${ask.path}/files`)).body).toEqual([...shown, ...uploaded]);
  expect((await world.get(`${started.path}/resolved-inputs`)).body).toEqual([{
    ask_id: ask.ask_id,
    agent_id: "main",
    by: "owner",
    prompt: "Files?",
    next_state: "NEXT.sh",
    response_text: "Voilà",
    staged_files: shown,
    uploaded_files: uploaded,
    entered_at: ask.created_at,
    resolved_at: ask.created_at,
  }]);
  expect((await world.upload([])).body.constraint).toBe("input_not_pending");
});

Deno.test("a file is served so that no script in it runs, whole or by range", async () => {
  await using world = await askingWorld(SHOWN);
  const get = (name, headers) => world.get(`${world.ask.path}/files/${name}`, headers);
  expect(Object.fromEntries((await get("Page?disposition=inline")).headers)).toMatchObject({
    "content-type": "text/html; charset=utf-8",
    "content-disposition": 'attachment; filename="Page"',
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; sandbox",
  });
  for (const [query, how] of [["", "attachment"], ["?disposition=inline", "inline"]]) {
    expect((await get(`scan.png${query}`)).headers.get("content-disposition")).toBe(
      `${how}; filename="scan.png"`,
    );
  }
  for (
    const [range, body, served] of [["3-5", "012", "3-5"], ["11-", "89", "11-12"], [
      "-1",
      "9",
      "12-12",
    ], ["12-99", "9", "12-12"]]
  ) {
    const reply = await get("Page", { range: `bytes=${range}` });
    expect([reply.status, reply.body, reply.headers.get("content-range")]).toEqual([
      206,
      body,
      `bytes ${served}/13`,
    ]);
  }
  expect((await get("Page", { range: "bytes=13-" })).status).toBe(416);
});

Deno.test("nothing outside the ask's list and folder is served or staged", async () => {
  await using world = await askingWorld(SHOWN);
  Deno.writeTextFileSync(`${world.dir}/unlisted`, "x");
  Deno.removeSync(`${world.dir}/scan.png`);
  Deno.symlinkSync(world.folder.path("scan.png"), `${world.dir}/scan.png`);
  const statuses = {
    "..%2F..%2Fscan.png": 400,
    "%2Fscan.png": 400,
    "scan.png": 400,
    "unlisted": 404,
  };
  for (const [name, status] of Object.entries(statuses)) {
    expect([name, (await world.get(`${world.ask.path}/files/${name}`)).status]).toEqual([
      name,
      status,
    ]);
  }
  for (const source of ["absent", "out", "link"]) {
    await using other = await askingWorld(`display_files="scan.png,${source}"`, { failing: true });
    expect(await other.started.event("agent_paused")).toMatchObject({
      Reason: "ask_stage_error",
      Error: expect.stringContaining(source),
    });
    expect(treeOf(other.folder.path(`.raymond/tasks/${other.started.id}/main/asks`))).toEqual([]);
  }
});

Deno.test("a bucket refuses by the first constraint that is broken, and changes nothing", async () => {
  const limits =
    'upload_max_count="2" upload_max_size="12" upload_max_total_size="2000" upload_mime="text/plain"';
  await using world = await askingWorld(`${SHOWN} upload_bucket="true" ${limits}`);
  const file = (name, content) => ["any", name, content];
  const big = file("big", "x".repeat(13));
  const badNames = [
    "",
    ".env",
    "../a.txt",
    "a\\b.txt",
    "a\x01",
    "con.txt",
    "LPT1",
    "é".repeat(128),
  ];
  const refusals = [
    [[file("a", "x".repeat(2001))], 413, "max_total_size"],
    [[file(".a"), big, file("c")], 400, "max_count"],
    ...badNames.map((name) => [[big, file(name)], 400, "filename"]),
    [[big, big], 409, "duplicate_filename"],
    [[big, file("Page")], 409, "collision_with_staged"],
    [[file("a.txt", "\0"), big], 400, "max_file_size"],
    [[file("fine"), file("a.txt", "\0")], 400, "mime_not_allowed"],
  ];
  for (const [parts, status, constraint] of refusals) {
    const reply = await world.upload(parts);
    expect([parts.at(-1)[1], reply.status, reply.body.constraint]).toEqual([
      parts.at(-1)[1],
      status,
      constraint,
    ]);
  }
  const whole = formBytes([file("a")]);
  for (
    const [body, headers] of [[whole.subarray(0, -14), FORM_HEADERS], ["nonsense", FORM_HEADERS], [
      whole,
      { "content-type": "multipart/form-data" },
    ]]
  ) {
    expect(await world.post(world.ask.path, body, headers)).toMatchObject({
      status: 400,
      body: { constraint: "multipart" },
    });
  }
  const unannounced = ReadableStream.from([formBytes([file("a", "x".repeat(2001))])]);
  expect((await world.post(world.ask.path, unannounced, FORM_HEADERS)).status).toBe(413);
  expect(treeOf(world.dir)).toEqual(["Page", "scan.png"]);
  expect((await world.upload([file("exact", "x".repeat(12)), file("", "")])).status).toBe(200);
});

Deno.test("a slot ask takes exactly its slots, however it is answered", async () => {
  await using world = await askingWorld('upload_slots="a,b"');
  const constraintOf = async (reply) => (await reply).body.constraint;
  expect([
    await constraintOf(world.upload([["a", "x"], ["c", "x"]])),
    await constraintOf(world.upload([["a", "x"], ["a", "y"], ["b", "z"]])),
    await constraintOf(world.upload([["a", "x"]])),
    await constraintOf(world.ask.answer("text")),
    await constraintOf(
      world.post(`/v1/api${world.started.path}/signal`, { event: world.ask.ask_id }),
    ),
  ]).toEqual(["slot_extra", "slot_extra", "slot_missing", "slot_missing", "slot_missing"]);
  expect((await world.started.asks()).length).toBe(1);
});

Deno.test("the daemon's caps hold for any ask, and a bucket may raise them", async () => {
  const uploadCaps = { maxFileBytes: 3, maxTotalBytes: 9999, maxCount: 1 };
  await using plain = await askingWorld("", { uploadCaps });
  expect((await plain.upload([["f", "a"]])).body.constraint).toBe("max_file_size");
  await using raised = await askingWorld('upload_bucket="true" upload_max_size="4"', {
    uploadCaps,
  });
  expect(raised.ask.file_affordance).toEqual({ mode: "bucket", bucket: { max_size_per_file: 4 } });
  expect((await raised.upload([["f", "a"], ["f", "b"]])).body.constraint).toBe("max_count");
  expect((await raised.upload([["f", "a"]])).status).toBe(200);
});

Deno.test("file names in any language survive upload, listing and download", async () => {
  await using world = await askingWorld("");
  const names = ["résumé (final).txt", "報告 100%.txt", "تقرير;a=b 😀.txt"];
  const form = new FormData();
  for (const name of names) form.append("files", new File([name], name));
  await world.post(world.ask.path, form);
  expect((await world.get(`${world.ask.path}/files`)).body.map(({ name }) => name)).toEqual(names);
  for (const name of names) {
    const { body, headers } = await world.get(
      `${world.ask.path}/files/${encodeURIComponent(name)}`,
    );
    expect([body, decodeURIComponent(headers.get("content-disposition").split("UTF-8''")[1])])
      .toEqual([name, name]);
  }
});

Deno.test("a dropped upload leaves nothing, and of two at once the loser's files never land", async () => {
  await using world = await askingWorld('upload_bucket="true"');
  const content = (text) => text.repeat(1000);
  const dropped = startUpload(world, world.ask.path, [["f", "half", content("x")]]);
  await until(() => treeOf(world.dir).includes(".staging/half"));
  await dropped.drop();
  await until(() => treeOf(world.dir).length === 0);

  const slow = startUpload(world, world.ask.path, [["f", "own"], ["f", "same", content("loser")]]);
  await until(() => treeOf(world.dir).includes(".staging/same"));
  expect((await world.upload([["f", "same", "winner"]])).status).toBe(200);
  expect(await slow.finish()).toMatchObject({
    status: 404,
    body: { constraint: "input_not_pending" },
  });
  expect([treeOf(world.dir), Deno.readTextFileSync(`${world.dir}/same`)]).toEqual([
    ["same"],
    "winner",
  ]);
});

Deno.test("files that were renamed into place by an answer that never committed are taken back", async () => {
  await using world = await askingWorld(SHOWN);
  const upload = {
    runId: world.started.id,
    askId: world.ask.ask_id,
    stagingDir: `${world.dir}/.staging-1`,
    names: ["moved"],
  };
  await world.daemon.runtime.engine.command((tx) => tx.store.uploads.save.run(upload));
  Deno.writeTextFileSync(`${world.dir}/moved`, "x");
  await world.restart();
  expect(treeOf(world.dir)).toEqual(["Page", "scan.png"]);
});

Deno.test("a response sent as a file is the answer, and an upload replaces nothing of the workflow's", async () => {
  await using world = await askingWorld('upload_bucket="true"');
  Deno.mkdirSync(`${world.dir}/own`);
  expect((await world.upload([["f", "own"]])).body.constraint).toBe("collision_with_staged");
  await world.upload([["response", "answer.txt", "From a file"]]);
  expect((await world.started.ended()).result).toBe("From a file: own/");

  await using unanswerable = await askingWorld('upload_slots="aux.txt"', { failing: true });
  expect((await unanswerable.started.ended()).result).toContain("Give the slot another name");
});
