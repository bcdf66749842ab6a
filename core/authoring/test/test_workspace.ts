// A test's workspace. Its repository is the test's own folder, so the user's gets no branch.

import type { DiffQuery } from "../../../protocol/requests/diffs.ts";
import { diffInputs } from "../../forms/diffs.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import type { Store } from "../../store/store.ts";
import { openPatch } from "../../worker/workspace/diff.ts";
import { checkContains } from "./mismatches.ts";
import type { SourceText, TestCase } from "./test_case.ts";
import { RUN_ID, type TestProject } from "./test_project.ts";

// With a repository here, git cannot find the checkout that holds this folder.
const MAKE_REPOSITORY = `
if [ -e .git ]; then exec git init --quiet; fi
git init --quiet --template= --initial-branch=main
git config user.name Test
git config user.email test@example.com
git config commit.gpgsign false
git config core.hooksPath .git/hooks
git add --all
git commit --quiet --allow-empty --message 'Set up the test'
git rev-parse --quiet --verify "$BASE" || git branch -- "$BASE"`;

/** The bash that commits what `setup` left, unless that made a repository. Unset if none is needed. */
export function repositorySnippet(
  { file, scope, worktree, workingDirectory }: TestCase,
): { snippet: SourceText; variables: Record<string, string> } | undefined {
  const { workspace } = scope.manifest;
  if (!(worktree ?? workspace)) return undefined;
  if (workingDirectory) {
    throw problemAt(
      { file },
      "with working_directory, the run's worktree and branch would be made in a real repository",
      "Have setup copy or clone that folder instead, or add worktree: false",
    );
  }
  const snippet = { at: { file }, text: MAKE_REPOSITORY };
  return { snippet, variables: { BASE: workspace?.base ?? "HEAD" } };
}

export async function checkDiff(
  store: Store,
  { pool }: TestProject,
  query: DiffQuery,
  expected: SourceText | undefined,
): Promise<void> {
  if (!expected) return;
  const patch = await openPatch(...await diffInputs({ store, pool }, RUN_ID, query));
  checkContains("the diff", await new Response(patch.readable).text(), expected);
}
