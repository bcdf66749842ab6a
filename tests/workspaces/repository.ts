import { expect } from "expect";
import { readdirSync } from "node:fs";
import { BASE_ENV } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

/** Runs bash in `dir`, and gives what it printed. Throws if it fails. */
export function sh(dir, script) {
  const { success, stdout, stderr } = new Deno.Command("bash", {
    args: ["-ec", script],
    cwd: dir,
    clearEnv: true,
    env: BASE_ENV,
  }).outputSync();
  if (!success) throw new Error(`${script}: ${new TextDecoder().decode(stderr)}`);
  return new TextDecoder().decode(stdout).trim();
}

export const FIRST_COMMIT = `git init -q && git symbolic-ref HEAD refs/heads/main
  printf '.raymond\\nignored*\\n' > .gitignore; echo one > a.txt
  git add -A && git commit -qm First`;

/** Prints all that a checkpoint must bring back. */
export const DESCRIBE = `{ git log --format=%H; git status --porcelain -uall; git ls-files -s
  git ls-files -zco --exclude-standard | sort -z | while IFS= read -rd '' name; do
    if [ -L "$name" ]; then readlink "./$name"; elif [ -f "$name" ]; then cksum "./$name"; fi
    [ ! -x "$name" ] || echo executable
  done; } | od -c | cksum`;

/** A daemon in a repository whose workflow `flow` has these states, and a workspace. */
export async function createRepository(
  states,
  { manifest = "workspace: worktree", ...options } = {},
) {
  const files = Object.entries(states).map(([name, text]) => [`flow/${name}`, text]);
  const world = await createWorld(
    { "flow/workflow.yaml": manifest, ...Object.fromEntries(files) },
    { env: BASE_ENV, ...options },
  );
  const inRoot = (script) => sh(world.folder.dir, script);
  inRoot(FIRST_COMMIT);
  const workspacesOf = async (run) => (await world.get(`/v1/api/runs/${run.id}`)).body.workspaces;
  return Object.assign(world, {
    sh: inRoot,
    workspacesOf,
    /** The run's workspaces, once it has ended and each has been removed or kept. */
    async closed(run) {
      await run.ended();
      await until(async () =>
        (await workspacesOf(run) ?? []).every(({ path, kept_because }) => !path || kept_because)
      );
      return await workspacesOf(run) ?? [];
    },
  });
}

export function expectNoWorktree(dir) {
  const names = readdirSync(`${dir}/.raymond/worktrees`, { recursive: true });
  expect(names.sort()).toEqual([".checkpoints", ".gitignore"]);
  expect(sh(dir, "git worktree list | wc -l; ls .git/worktrees 2>/dev/null || true")).toBe("1");
}
