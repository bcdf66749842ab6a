set -euo pipefail

# What is staged now is what the person sees, and all that a yes commits.
git add --all
if git diff --cached --quiet "$RAY_BASE"; then
  echo '<result>The tests pass with nothing to change.</result>'
  exit
fi

echo "The tests pass. Answer yes to commit these changes to the branch $RAY_BRANCH." >"$RAY_OUTPUT"
echo '<ask next="DECIDE" diff="true"></ask>'
