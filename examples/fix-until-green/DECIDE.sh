# Only a yes approves.
set -euo pipefail

if [[ $(cat "$RAY_INPUT_FILE") =~ ^[[:space:]]*[Yy][Ee][Ss][.!]?[[:space:]]*$ ]]; then
  git diff --cached --quiet || git commit --quiet --message "Make the tests pass" >&2
  echo "Approved. Merge it with: git merge $RAY_BRANCH" >"$RAY_OUTPUT"
else
  echo "Not approved. The changes are left uncommitted in $PWD" >"$RAY_OUTPUT"
fi
echo '<result></result>'
