set -euo pipefail

# What is staged now is what the person sees, and all that a yes commits.
git add --all
if git diff --cached --quiet; then
  git worktree remove --force .
  echo '<result>The tests pass with nothing to change.</result>'
  exit
fi

# A diff can hold anything, tags too, so it travels by RAY_OUTPUT.
{
  echo "The tests pass. Answer yes to commit this to the branch ray/$RAYMOND_WORKFLOW_ID."
  echo
  git diff --cached --no-color --no-ext-diff --stat --patch
} >"$RAY_OUTPUT"
echo '<ask next="DECIDE"></ask>'
