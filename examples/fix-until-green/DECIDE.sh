# Only a yes approves.
set -euo pipefail

if [[ $(cat "$RAY_INPUT_FILE") =~ ^[[:space:]]*[Yy][Ee][Ss][.!]?[[:space:]]*$ ]]; then
  git diff --cached --quiet || git commit --quiet --message "Make the tests pass" >&2
  git worktree remove --force .
  echo "Approved. Merge it with: git merge ray/$RAYMOND_WORKFLOW_ID" >"$RAY_OUTPUT"
else
  echo "Not approved. The changes are left uncommitted in $PWD" >"$RAY_OUTPUT"
fi
echo '<result></result>'
