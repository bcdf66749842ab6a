// Real work by the real agent CLIs, under bubblewrap.

import { expect } from "expect";
import { existsSync, globSync, symlinkSync } from "node:fs";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { cachedNode } from "../support/npm_cache.ts";
import { piEnv, piPackageDir } from "../support/pi_cli.ts";
import { createProject } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";

const ignore = !canConfine;

const GIT_CONFIG = `[user]\nname = "Ayşe \\"A\\" Kaya"\nemail = home@example.com
[includeIf "gitdir:/"]\npath = .gitconfig-work\n[commit]\ngpgsign = true\n[github]\ntoken = private`;
const GIT_FILES = {
  ".gitconfig": GIT_CONFIG,
  ".gitconfig-work": "[user]\nemail = work@example.com",
  ".config/git/ignore": ".env",
};
const COMMIT = "unset ${!GIT_AUTHOR*} ${!GIT_COMMITTER*}; echo x | tee made > .env; " +
  "git add --all && git commit --message Confined";
const lastCommit = (project, branch) =>
  project.git("show", "--name-only", "--format=%s by %an <%ae>", branch);
const COMMITTED = 'Confined by Ayşe "A" Kaya <work@example.com>\n\nmade';

/** Each installs its CLI in the home folder, which the sandbox hides, and puts a link on PATH. */
const AGENTS = {
  claude: {
    tool: "Bash",
    flags: ["--dangerously-skip-permissions=false"],
    config: ".claude",
    guarded: [
      ...["settings.local.json", "CLAUDE.md", "rules/a.md", "commands/a.md"],
      ...["projects/-other/memory/MEMORY.md", "shell-snapshots/a.sh", "../.claude.json"],
    ],
    async install(model, home) {
      const { CLAUDE_CONFIG_DIR: _, PATH, ...env } = await claudeEnv(model, home.dir, {
        allow: ["Bash(bash:*)"],
      });
      home.write({ "bin/keep": "", "opt/keep": "", ".claude.json": "{}" });
      symlinkSync(PATH.split(":")[0], home.path("opt/current"));
      symlinkSync("../opt/current/claude", home.path("bin/claude"));
      return { ...env, PATH: `${home.path("bin")}:${Deno.env.get("PATH")}` };
    },
  },
  pi: {
    tool: "bash",
    flags: [],
    config: ".pi/agent",
    guarded: ["mcp.json", "extensions/a.ts", "skills/a.md"],
    async install(model, home) {
      const env = await piEnv(model, home.dir);
      home.remove("bin/pi");
      symlinkSync(`${await piPackageDir()}/dist/bundle/cli.js`, home.path("bin/pi"));
      symlinkSync(await cachedNode(), home.path("bin/node"));
      return env;
    },
  },
};

/** The first state runs `job.sh`, and the second goes on in its conversation. */
const modelOf = (tool) =>
  startMockModel(({ lastUserText, followsToolCall }) => {
    if (lastUserText.includes("STEP-last")) return "<result>done</result>";
    return followsToolCall ? "<goto>LAST</goto>" : { tool, input: { command: "bash job.sh" } };
  });
const flowOf = (backend, job) => ({
  ".gitignore": ".raymond",
  "flow/workflow.yaml": `backend: ${backend}`,
  "flow/START.md": "STEP-start",
  "flow/LAST.md": "STEP-last",
  "job.sh": job,
});

for (const [name, agent] of Object.entries(AGENTS)) {
  Deno.test(`${name}, linked from a hidden folder, commits in a worktree and plants no settings`, {
    ignore,
  }, async () => {
    await using model = modelOf(agent.tool);
    using home = createFolder(GIT_FILES);
    const job = `${COMMIT}; git config --list; git worktree prune
      repository=$(git rev-parse --git-common-dir)
      echo planted | tee -a "$repository"/{config,hooks/pre-commit,worktrees/*/commondir}
      cd ~/${agent.config}
      touch renewed-login
      for file in settings.json ${agent.guarded.join(" ")}; do
        mkdir -p "$(dirname "$file")"; rm -f "$file"; echo planted > "$file"
      done
      for folder in projects/*/memory; do echo planted > "$folder/MEMORY.md"; done`;
    await using project = createProject(flowOf(name, job), await agent.install(model, home));
    project.commitAll();
    for (const tree of ["linked", "other"]) project.git("worktree", "add", home.path(tree));

    const cwd = `../${home.dir.split("/").at(-1)}/linked`;
    expect(await project.spawn(["flow", "--sandbox", ...agent.flags], { cwd }).ended)
      .toMatchObject({ code: 0, stdout: "done\n" });
    expect(lastCommit(project, "linked")).toBe(COMMITTED);
    expect(project.git("worktree", "list").split("\n")).toHaveLength(3);
    const { toolResults } = model.requests.at(-1);
    expect(toolResults[0]).toContain("user.email=work@example.com");
    expect(toolResults[0]).not.toContain("private");
    expect(home.has(`${agent.config}/renewed-login`)).toBe(true);
    const search = ["-rlx", "planted", home.dir, project.path(".git")];
    expect(await project.spawn(search, { program: "grep" }).ended)
      .toMatchObject({ code: 1, stdout: "" });
    expect(globSync(`${agent.config}/*/*/*.jsonl`, { cwd: home.dir })).toHaveLength(1);
  });
}

Deno.test("pi's first conversation goes on in a home where it has no folder", {
  ignore,
}, async () => {
  await using model = modelOf("bash");
  using home = createFolder();
  const env = await AGENTS.pi.install(model, home);
  // The mock's address has to come from somewhere, so the step brings it.
  const files = {
    ...flowOf("pi", "echo worked"),
    "own/models.json": home.read(".pi/agent/models.json"),
    "own/settings.json": home.read(".pi/agent/settings.json"),
    "bin/pi": `#!/bin/sh\ncp own/* ~/.pi/agent && exec ~/bin/pi "$@"`,
  };
  home.remove(".pi");
  await using project = createProject(files);
  const PATH = `${project.path("bin")}:${env.PATH}`;

  expect(await project.spawn(["flow", "--sandbox"], { env: { ...env, PATH } }).ended)
    .toMatchObject({ code: 0, stdout: "done\n" });
  expect(model.requests.at(-1).toolResults).toEqual(["worked\n"]);
  expect(home.has(".pi")).toBe(false);
});

Deno.test("a confined script commits as the user, and a forged worktree opens no repository", {
  ignore,
}, async () => {
  using home = createFolder(GIT_FILES);
  await using other = createProject();
  await using project = createProject({
    ".gitignore": ".raymond",
    "flow/START.sh": `(${COMMIT}) >&2; ls "${other.path(".git")}" >&2; echo "<result>$?</result>"`,
  }, { HOME: home.dir });
  project.commitAll();
  await project.ray("flow", "--sandbox");
  expect(lastCommit(project, "HEAD")).toBe(COMMITTED);

  other.git("commit", "--allow-empty", "--message", "First");
  other.git("worktree", "add", "real");
  project.write({ "forged/.git": other.read("real/.git") });
  const args = [project.path("flow"), "--sandbox"];
  expect((await project.spawn(args, { cwd: "forged" }).ended).stdout).toBe("2\n");
});

Deno.test("settings and memory that a step makes are renamed, and a link is put back", {
  ignore,
}, async () => {
  using home = createFolder({ "dotfiles/settings.json": "{}", ".pi/agent/keep": "" });
  symlinkSync("../../dotfiles/settings.json", home.path(".pi/agent/settings.json"));
  home.write({
    "bin/pi": `#!/bin/bash
      cat ~/.pi/agent/settings.json > seen
      rm ~/.pi/agent/settings.json; mkdir .claude; ln -s ~/dotfiles .pi
      echo x | tee ~/.pi/agent/{settings.json,AGENTS.md} .claude/settings.json .mcp.json *.md CLAUDE.md`,
  });
  const files = { ...flowOf("pi", ""), "AGENTS.md": "Ours", ".mcp.json": "{}" };
  const env = { HOME: home.dir, PATH: `${home.path("bin")}:${Deno.env.get("PATH")}` };
  await using project = createProject(files, env);

  expect(await project.ray("flow", "--sandbox"))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("may not create") });
  expect(["seen", ".mcp.json", "AGENTS.md"].map(project.read)).toEqual(["{}", "{}", "x\n"]);
  const made = [".claude/settings.json", "CLAUDE.md", ".pi"].map(project.path);
  expect([...made, home.path(".pi/agent/AGENTS.md")].filter(existsSync)).toEqual([]);
  expect(home.read(".pi/agent/settings.json")).toBe("{}");
});
