import { expect } from "expect";
import { MiB } from "../../core/base/limits.ts";
import { loopbackServer, zipOf } from "../states/scopes/workshop.ts";
import { createCappedProject, step, times } from "./capped.ts";

function expectRefusal({ code, stdout, stderr }, wording) {
  expect(stderr).toMatch(wording);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.length).toBeLessThan(1000);
}

Deno.test("a workflow past a limit is refused by that limit, and never held whole", async (t) => {
  const aliases = times(30, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);
  const heavy = times(200, (at) => `heavy/S${at}.md`);
  await using project = createCappedProject({
    ...Object.fromEntries([...heavy, "huge/START.md", "huge.zip"].map((name) => [name, ""])),
    "bomb.zip": zipOf({ "START.md": "" }, { claimedBytes: 4000 * MiB }),
    "deep.yaml": `states: ${"[".repeat(MiB)}`,
    "long.yaml": "#\n".repeat(4 * MiB),
    "aliases.yaml": ["a0: &a0 x", ...aliases, "states: {START: {sh: *a30}}"].join("\n"),
    "wide.yaml": `a: &a ${"x".repeat(MiB)}\nb: [${"*a,".repeat(5000)}]`,
    "titled.yaml": `title: ${"x".repeat(501)}\nstates: {START: {sh: "true"}}`,
    "many/START.md": "",
  });
  for (const name of heavy) Deno.truncateSync(project.path(name), 8 * MiB);
  for (const name of ["huge/START.md", "huge.zip"]) {
    Deno.truncateSync(project.path(name), 4096 * MiB);
  }
  await using endless = loopbackServer(() =>
    new Response(new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array(MiB)) }))
  );

  const wordings = {
    "huge": /START\.md.* 8 MiB/,
    "heavy": /heavy.* 64 MiB/,
    "huge.zip": /huge\.zip.* 64 MiB/,
    "bomb.zip": /bomb\.zip.* 64 MiB/,
    [`${endless.origin}/${"0".repeat(64)}.zip`]: /64 MiB/,
    "deep.yaml": /deep\.yaml.* 64 /,
    "aliases.yaml": /aliases\.yaml.*alias/,
    "titled.yaml": /title.* 500 characters/,
    "wide.yaml": /wide\.yaml.*200000 values/,
  };
  for (const [name, wording] of Object.entries(wordings)) {
    expectRefusal(await project.ray(name), wording);
  }
  await step(t, "many tokens, and many files (slow)", async () => {
    expectRefusal(await project.ray("long.yaml"), /long\.yaml.*500000 tokens/);
    for (const name of times(10_000, (at) => `many/S${at}.md`)) {
      Deno.linkSync(project.path("many/START.md"), project.path(name));
    }
    expectRefusal(await project.ray("many"), /many.* 10000 states/);
  });
});

Deno.test("a tool or a flag past its limit says which", async (t) => {
  const edges = times(25, (at) => `echo '<goto>S${at}</goto>'`).join("\n");
  await using project = createCappedProject({
    ...Object.fromEntries(
      ["START", ...times(25, (at) => `S${at}`)].map((name) => [`edges/${name}.sh`, edges]),
    ),
    "loop/START.md": "Again",
    "loop/tests/huge.yaml": "",
  });
  Deno.truncateSync(project.path("loop/tests/huge.yaml"), 4096 * MiB);

  expectRefusal(await project.ray("diagram", "--html", "edges"), /300 nodes and 600 edges/);
  expectRefusal(await project.ray("serve", "--retention-days=36501"), /36500/);
  const worker = await project.ray("worker", "--queue=far", "--concurrency=129");
  expectRefusal(worker, /1 to 128/);
  const failure = (wording) => ({ code: 1, stdout: expect.stringMatching(wording) });
  expect(await project.ray("test", "loop")).toMatchObject(failure(/huge\.yaml.* 1 MiB/));
  await step(t, "a test that goes round and round (slow)", async () => {
    project.write({
      "loop/tests/round.yaml": "replies: {START: <goto>START</goto>}\nexpect: {result: a}",
    });
    expect(await project.ray("test", "loop")).toMatchObject(failure(/through 1000 states/));
  });
  project.write({ ".raymond/config.toml": "[limit.model]\nsteps = 100001" });
  expectRefusal(await project.ray("serve"), /1 to 100000/);
  project.write({ ".raymond/config.toml": '[limit.model]\nusd = "1000000/day"' });
  expectRefusal(await project.ray("serve"), /under a million/);
});
