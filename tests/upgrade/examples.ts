// The release's examples, the blocks of its docs and its SDK, against today's build.

import { expect } from "expect";
import { cpSync } from "node:fs";
import { createProject, inRepository, RAY } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { inRelease } from "./release.ts";

function blocksOf(page, language) {
  const blocks = Deno.readTextFileSync(inRelease(page))
    .matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"));
  return Array.from(blocks, ([, text]) => text);
}

function createProjectWithExamples(files) {
  const project = createProject(files);
  cpSync(inRelease("examples"), project.path("examples"), { recursive: true });
  return Object.assign(project, {
    async succeed(program, ...args) {
      const { code, stdout, stderr } = await project.spawn(args, { program }).ended;
      expect(code === 0 || `${args}: ${stdout}${stderr}`).toBe(true);
      return stdout;
    },
    bash: (script) => project.succeed("bash", "-ec", `ray() { "$0" "$@"; }\n${script}`, RAY),
  });
}

Deno.test("its workflows lint, pass their tests and run", async () => {
  await using project = createProjectWithExamples({
    "readme.yaml": blocksOf("README.md", "yaml")[0],
    "release.yaml": blocksOf("docs/state-workflows.md", "yaml")[0],
  });
  await project.bash(`git add -A; git commit -qm First; ray test examples
    for flow in *.yaml examples/*/workflow.yaml; do ray lint "\${flow%/workflow.yaml}"; done`);
  const [start, resume] = blocksOf("docs/command-line.md", "sh")[0].split("\n");
  await project.bash(`${start} || [ $? = 2 ]\n${resume}`);
});

Deno.test("its config, commands and programs work with the daemon", async () => {
  await using project = createProjectWithExamples({
    ".raymond/config.toml": ["operating", "records"]
      .map((page) => blocksOf(`docs/${page}.md`, "toml")[0]).join("\n"),
    "prices.json": blocksOf("docs/traces.md", "json")[0],
  });
  const daemon = await project.serve(["--root", "examples", "--price-book", "prices.json"]);
  expect(daemon.process.stderr).not.toMatch(/warn/i);
  const here = (text) => text.replace(/(http:\/\/)?localhost:8080/g, daemon.url);

  const [read, ingest] = blocksOf("docs/traces.md", "sh");
  const [audit, erase] = blocksOf("docs/records.md", "sh");
  for (const block of [...blocksOf("docs/step-workflows.md", "sh"), ingest, read, audit, erase]) {
    const script = here(block).replaceAll("curl ", "curl -sS --fail-with-body ");
    const printed = await project.bash(`TRACE_ID=0af7651916cd43dd8448eb211c80319c\n${script}`);
    expect(printed).not.toContain('"error":');
  }
  expect((await stepsClient(daemon).lease()).input).toEqual({ by: "ops" });

  for (const sdk of [inRelease("dist/sdk.js"), inRepository("dist/sdk.js")]) {
    const run = (name) => project.succeed(Deno.execPath(), "run", "-A", name, "--approve");
    const adapt = (text) =>
      here(text).replace(/"(rayline|.\/dist\/sdk.js|..\/..\/sdk\/mod.ts)"/, JSON.stringify(sdk));
    const example = (name) => adapt(project.read(`examples/support-ticket/${name}`));
    project.write({
      "readme.ts": adapt(blocksOf("README.md", "ts")[0]),
      "greet.ts": adapt(blocksOf("docs/sdk.md", "ts")[0]),
      "main.ts": example("main.ts"),
      "support_ticket.ts": example("support_ticket.ts"),
    });
    expect(await run("readme.ts")).toBe("Hello, world\n");
    expect(await run("greet.ts")).toBe("HELLO, ADA\n");
    expect(await run("main.ts")).toContain("run_ended");
  }
});
