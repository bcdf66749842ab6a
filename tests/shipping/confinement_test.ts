import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { httpClient } from "../support/http.ts";
import { freePort } from "../support/free_port.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { onTerminal, STANDALONE, standalone } from "./standalone.ts";

const DONE = "echo '<result>done</result>'";
const jumpTo = (locator) => `echo '<reset-workflow>${locator}</reset-workflow>'`;

/** The paths that Deno was started with, as a step sees them on ray's command line. */
async function grantsOf(project, args) {
  const { stdout } = await project.ray(...args);
  return ["read", "write"].map((access) =>
    new RegExp(`--allow-${access}=(.*?) --`).exec(stdout)[1]
  );
}

const SHOW_RAY = `pid=$$
  until words=$(ps -ww -o args= -p $pid); [[ $words == *--allow-run* ]]; do
    pid=$(ps -o ppid= -p $pid | tr -d ' ')
  done
  echo "<result>$words</result>"`;

Deno.test("the launcher grants the project, and adds only what is named", async () => {
  using outside = createFolder({ "flows/show/START.sh": SHOW_RAY });
  await using project = createProject({
    "show/START.sh": SHOW_RAY,
    ".raymond/config.toml": '[raymond]\n# allow_read = ["/opt"]\nmodel = "opus"',
  });
  expect(await grantsOf(project, ["show"])).toEqual([".", "."]);

  const [read, write] = await grantsOf(project, [outside.path("flows/show")]);
  const beyond = (list) => list.split(",").filter((path) => !path.startsWith(project.dir));
  expect([beyond(read), beyond(write)]).toEqual([[outside.path("flows")], []]);
});

Deno.test("a path with a comma is refused, unless a folder above it is granted", async () => {
  using outside = createFolder({ "a,b/flow/START.sh": DONE });
  await using project = createProject();
  const flow = outside.path("a,b/flow");
  expect(await project.ray(flow)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("comma"),
  });
  expect((await project.ray(flow, "--allow-read", outside.dir)).stdout).toBe("done\n");
});

Deno.test("the launcher's short cut misses no way of naming a path", async () => {
  using outside = createFolder({ "far/START.sh": DONE });
  await using project = createProject({
    "flow/START.sh": jumpTo(outside.path("far")),
    "inner/.raymond/keep": "",
    "inner/FIRST.sh": jumpTo("../sibling"),
    "sibling/START.sh": DONE,
  });
  for (const quote of ['"', "'"]) {
    project.write({
      ".raymond/config.toml": `[raymond]\nallow_read = [${quote + outside.dir + quote}]`,
    });
    expect((await project.ray("flow")).stdout).toBe("done\n");
  }
  for (const args of [["FIRST"], ["--input", "x", "./FIRST"]]) {
    expect((await project.spawn(args, { cwd: "inner" }).ended).stdout).toBe("done\n");
  }
});

Deno.test("ray cannot read what nobody named, and each form says how it is granted", async () => {
  using outside = createFolder({ "far/START.sh": DONE });
  await using project = createProject({ "flow/START.sh": jumpTo(outside.path("far")) });
  const refusal = `ray may not read ${outside.path("far")}`;
  const launched = await project.ray("flow");
  const alone = await standalone(project, ["flow"]);
  for (const { code, stderr } of [launched, alone]) {
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(refusal) });
  }
  expect(launched.stderr).toContain("Grant its folder with --allow-read DIR");
  expect(alone.stderr).toContain("the portable file");
});

const TRY_EVERYTHING = `import { DatabaseSync } from "node:sqlite";
  const outside = Deno.env.get("OUTSIDE");
  const tries = {
    writeInside: () => Deno.writeTextFileSync("made", ""),
    runBash: () => new Deno.Command("bash", { args: ["-c", ":"] }).outputSync(),
    readOutside: () => Deno.readTextFileSync(outside + "/kept"),
    listAbove: () => [...Deno.readDirSync("..")],
    writeOutside: () => Deno.writeTextFileSync(outside + "/made", ""),
    removeOutside: () => Deno.removeSync(outside + "/kept"),
    storeOutside: () => new DatabaseSync(outside + "/made.db"),
    linkOutside: () => Deno.symlinkSync(outside, "link"),
    runOther: () => new Deno.Command("ls").outputSync(),
  };
  for (const [name, attempt] of Object.entries(tries)) {
    try { attempt(); console.log(name); } catch (error) { if (error.name !== "NotCapable") throw error; }
  }`;

Deno.test("any code in ray's place can touch only the project, and start only bash", async () => {
  using outside = createFolder({ kept: "" });
  await using project = createProject({ "try.js": TRY_EVERYTHING }, { OUTSIDE: outside.dir });
  const launch = 'deno=$0 bundle=try.js from=$1; shift; . "$from/flags.sh"; . "$from/launcher.sh"';
  const starts = [
    ["sh", "-c", launch, Deno.execPath(), inRepository("cli/launcher")],
    [...STANDALONE.slice(0, -1), "try.js"],
  ];
  for (const [program, ...args] of starts) {
    expect(await project.spawn(args, { program }).ended)
      .toMatchObject({ code: 0, stdout: "writeInside\nrunBash\n" });
  }
  expect([...Deno.readDirSync(outside.dir)].map(({ name }) => name)).toEqual(["kept"]);
});

Deno.test("on a terminal, the executable's daemon refuses and never prompts", async () => {
  using outside = createFolder({ "far/START.sh": DONE });
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": jumpTo(outside.path("far")),
  });
  const port = freePort();
  await using terminal = onTerminal(project, ["serve", "--root", ".", "--port", String(port)]);
  await terminal.shows("Serving");
  const run = await httpClient(() => `http://127.0.0.1:${port}`).start("flow");
  expect(JSON.stringify(await run.ended())).toContain("ray may not read");
  expect(terminal.screen()).not.toContain("Allow?");
});

Deno.test("the flags do not confine a link in the project, nor a step", async () => {
  using outside = createFolder();
  outside.write({ "far/START.sh": `touch '${outside.path("made")}'; ${DONE}` });
  await using project = createProject();
  Deno.symlinkSync(outside.path("far"), project.path("link"));
  expect((await standalone(project, ["link"])).stdout).toBe("done\n");
  expect(outside.has("made")).toBe(true);
});
