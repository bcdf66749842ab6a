import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { createWorld } from "../support/world.ts";

const DONE = "echo '<result>done</result>'";

Deno.test("the request goes before the manifest, and that before the daemon", async () => {
  const report = 'echo "<result>${PWD##*/} $A $B $C</result>"';
  await using world = await createWorld({
    "set/workflow.yaml":
      "default_budget: 2\nworking_directory: sub\nenvironment: { A: 'm-${OWN}${UNSET}', B: manifest }",
    "set/START.md": "Work",
    "set/LAST.sh": report,
    "bare/START.md": "Work",
    "bare/LAST.sh": report,
    "sub/keep": "",
    "other/keep": "",
  }, {
    config: { budget: 1, model: "haiku" },
    env: { OWN: "hush-hush", B: "daemon", C: "daemon" },
    model: () => "<goto>LAST</goto>",
  });
  const resultOf = async (id, fields) => (await (await world.start(id, fields)).ended()).result;
  expect(
    await resultOf("set", {
      budget: 3,
      model: "opus",
      working_directory: "other",
      environment: { B: "request" },
    }),
  )
    .toBe("other m-hush-hush request daemon");
  expect(await resultOf("set", { budget: 0 })).toBe("sub m-hush-hush manifest daemon");
  expect(await resultOf("bare", { budget: -1 })).toMatch(/^ray tëst \w+ {2}daemon daemon$/);
  const { body } = await world.post("/v1/api/runs", { definition_id: "bare", model: "sonnet" });
  await world.run(body.run_id).ended();
  expect(world.turns.map(({ maxCostUsd, model }) => `${maxCostUsd} ${model}`)).toEqual([
    "3 opus",
    "2 haiku",
    "1 haiku",
    "1 sonnet",
  ]);
});

Deno.test("an input mode of none refuses input, and a failed --launch stops no other", async () => {
  await using world = await createWorld({
    "flow/workflow.yaml": "input: { mode: none }",
    "flow/START.sh": DONE,
  }, { launchIds: ["absent", "flow"] });
  expect((await world.post("/runs", { workflow_id: "flow", input: "x" })).status).toBe(400);
  expect((await world.get("/runs")).body.length).toBe(1);
  expect(world.logged).toContainEqual(
    expect.objectContaining({ event: "launch_failed", fields: { workflow_id: "absent" } }),
  );
});

Deno.test("a rescan finds every kind of scope in every root, and the later root wins", async () => {
  using first = createFolder({
    "twin/workflow.yaml": "name: First",
    "twin/START.sh": DONE,
    "packed/workflow.yaml": "",
    "packed/START.sh": DONE,
  });
  using second = createFolder({ "twin/workflow.yaml": "name: Second", "twin/START.sh": DONE });
  await using world = await createWorld({}, { roots: [first.dir, second.dir] });
  Deno.writeFileSync(
    second.path("packed.zip"),
    await zipOf({ "workflow.yaml": "", "START.sh": DONE }),
  );
  second.write({
    "one.yml": `states: { START: { sh: "${DONE}" } }`,
    "bad name.yaml": `states: { START: { sh: "${DONE}" } }`,
    "bad name/workflow.yaml": "",
    "named/workflow.yaml": "name: x\nid: named",
    "prompts/workflow.yaml": "",
    "prompts/START.sh": DONE,
    "prompts/BAD.md": "---\nmodel: a\nmodel: b\n---",
  });
  const listed = (await world.post("/workflows/rescan")).body;
  expect(listed.map(({ id, name }) => id + name)).toEqual([
    "one.yml",
    "packed",
    "packed.zip",
    "prompts",
    "twinSecond",
  ]);
  expect(
    (await world.get("/workflows/problems")).body.map((
      { file, line },
    ) => [file.replace(second.dir, ""), line]),
  )
    .toEqual([
      ["/bad name", undefined],
      ["/bad name.yaml", undefined],
      ["/named/workflow.yaml", 2],
      ["/prompts/BAD.md", 3],
    ]);
  expect((await (await world.start("packed.zip")).ended()).result).toBe("done");

  Deno.renameSync(first.dir, `${first.dir}-gone`);
  expect((await world.post("/workflows/rescan")).status).toBe(422);
  Deno.renameSync(`${first.dir}-gone`, first.dir);
  expect((await world.get("/workflows")).body).toEqual(listed);
});

async function zipOf(files) {
  const { TextReader, Uint8ArrayWriter, ZipWriter } = await import("@zip.js/zip.js");
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  for (const [name, text] of Object.entries(files)) await zip.add(name, new TextReader(text));
  return await zip.close();
}
