import { expect } from "expect";
import { createCappedProject, MiB } from "./capped.ts";

function expectRefusal({ code, stdout, stderr }, wording) {
  expect(stderr).toMatch(wording);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.length).toBeLessThan(1000);
}

Deno.test("a workflow past a limit is refused by that limit, and never held whole", async () => {
  const aliases = Array.from(
    { length: 30 },
    (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`,
  );
  await using project = createCappedProject({
    "huge/START.md": "",
    "deep.yaml": `states: ${"[".repeat(MiB)}`,
    "aliases.yaml": ["a0: &a0 x", ...aliases, "states: {START: {sh: *a30}}"].join("\n"),
  });
  Deno.truncateSync(project.path("huge/START.md"), 4096 * MiB);

  expectRefusal(await project.ray("huge"), /START\.md.* 8 MiB/);
  expectRefusal(await project.ray("deep.yaml"), /deep\.yaml.* 64 /);
  expectRefusal(await project.ray("aliases.yaml"), /aliases\.yaml.*alias/);
});

Deno.test("a step's output past a limit fails its run, naming the limit", async () => {
  await using project = createCappedProject({
    "result/START.sh": `printf '<result>%${17 * MiB}s</result>' x`,
    "data/START.sh": `dd of="$RAY_OUTPUT" bs=${MiB} seek=4096 count=0; echo '<result></result>'`,
    "forks/START.sh": "yes '<fork>START</fork>' | head -n 10001",
    "sleep/START.sh": `echo '<sleep for="3651d">START</sleep>'`,
    "input/START.sh": `printf '%${MiB}s' x > "$RAY_OUTPUT"; echo '<goto>READ</goto>'`,
    "input/READ.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });

  expectRefusal(await project.ray("result"), /16 MiB.*file/);
  expectRefusal(await project.ray("data"), /RAY_OUTPUT.* 16 MiB/);
  expectRefusal(await project.ray("forks"), /10000 transition tags/);
  expectRefusal(await project.ray("sleep"), /up to 3650d/);
  expectRefusal(await project.ray("input"), /128 KiB.*RAY_INPUT_FILE/);
});
