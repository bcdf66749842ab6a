import { expect } from "expect";
import { fetchBaseBranch, fetchBaseCommit } from "../../core/worker/workspace/fetch.ts";
import { BASE_ENV, createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { FIRST_COMMIT, sh } from "./repository.ts";

/** A clone that lacks its origin's newest commit, and reaches it through `ssh`, a script. */
function createClone(project, ssh) {
  sh(project.dir, `mkdir origin; cd origin; ${FIRST_COMMIT}; git clone -q . ../clone`);
  const base = sh(
    `${project.dir}/origin`,
    "git commit -q --allow-empty -m Two; git rev-parse HEAD",
  );
  const repository = `${project.dir}/clone`;
  Deno.writeTextFileSync(`${project.dir}/ssh`, `${ssh}\neval "git \${2#git-}"`);
  sh(
    repository,
    `git remote set-url origin 'nowhere:${project.dir}/origin'
    git config ssh.variant simple; git config core.sshCommand 'bash ../ssh'`,
  );
  const hasBase = () => sh(repository, `git cat-file -t ${base} || true`) === "commit";
  return { repository, subfolder: "", base, hasBase };
}

const FETCHES = {
  branch: (env, { repository }) => fetchBaseBranch(env, repository, "origin/main"),
  commit: (env, clone) => fetchBaseCommit(env, clone, new AbortController().signal),
};

for (const [kind, fetchBase] of Object.entries(FETCHES)) {
  Deno.test(`fetching a base ${kind} has the user's credentials, no prompt and no GIT_DIR`, async () => {
    await using project = createProject();
    const clone = createClone(project, "[[ $FORGE_TOKEN$SSH_ASKPASS_REQUIRE == okforce ]] || exit");
    expect(clone.hasBase()).toBe(false);
    await fetchBase(
      { ...BASE_ENV, FORGE_TOKEN: "ok", GIT_DIR: `${project.dir}/origin/.git` },
      clone,
    );
    expect(clone.hasBase()).toBe(true);
  });
}

Deno.test("a step that is stopped ends the fetch of its base", async () => {
  await using project = createProject();
  const clone = createClone(
    project,
    "trap 'touch ended; exit' TERM; touch began; sleep 600 & wait",
  );
  const has = (name) => sh(clone.repository, "ls").includes(name);
  const stop = new AbortController();
  const fetching = fetchBaseCommit(BASE_ENV, clone, stop.signal);
  await until(() => has("began"));
  stop.abort();
  await fetching;
  await until(() => has("ended"));
  expect(clone.hasBase()).toBe(false);
});

Deno.test("a fetch that hangs is ended at its limit, and refuses the start", async () => {
  await using project = createProject();
  const clone = createClone(project, "exec sleep 600");
  await expect(fetchBaseBranch(BASE_ENV, clone.repository, "origin/main", 0.2)).rejects
    .toMatchObject({ code: "unavailable", hint: expect.stringContaining("in 0.2 s") });
});
