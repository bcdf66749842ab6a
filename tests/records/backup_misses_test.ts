import { expect } from "expect";
import { createProject, RAY } from "../support/ray.ts";
import { endedStateRun, filesUnder, NOTE } from "./support.ts";

const pathOf = (program) =>
  new TextDecoder().decode(
    new Deno.Command("bash", { args: ["-c", `command -v ${program}`] }).outputSync().stdout,
  ).trim();

// Root reads any file, unless it gives up the right to.
const WITHOUT_OVERRIDE = Deno.uid() === 0
  ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
  : ["env"];

Deno.test("a backup that cannot read a file fails and leaves nothing, with either tar", async () => {
  await using project = createProject(NOTE);
  const run = await endedStateRun(await project.serve(["--root", "."]), "note", { input: "kept" });
  const note = `tasks/${run.id}/main/note`;
  for (const tar of ["tar", "bsdtar"]) {
    expect([tar, pathOf(tar)]).not.toEqual([tar, ""]);
    Deno.mkdirSync(project.path(tar));
    Deno.symlinkSync(pathOf(tar), project.path(`${tar}/tar`));
    const [program, ...args] = WITHOUT_OVERRIDE;
    const backUp = () =>
      project.spawn([...args, RAY, "backup", `by-${tar}`], {
        program,
        env: { PATH: `${project.path(tar)}:${Deno.env.get("PATH")}` },
      }).ended;

    Deno.chmodSync(project.path(`.raymond/${note}`), 0);
    expect(await backUp()).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Cannot copy the task folders.*note.*Permission denied/s),
    });
    expect(filesUnder(project.path(`by-${tar}`))).toEqual([]);

    Deno.chmodSync(project.path(`.raymond/${note}`), 0o600);
    expect((await backUp()).code).toBe(0);
    expect(project.read(`by-${tar}/${note}`)).toBe("kept\n");
    expect(Array.from(Deno.readDirSync(project.path(`by-${tar}`)), ({ name }) => name).sort())
      .toEqual(["backup.json", "ray.db", "ray.runs.db", "tasks"]);
  }
});
