# Makes a worktree of HEAD on a branch of its own, so that your checkout is never edited.
set -euo pipefail

if [ -z "${RAYMOND_INPUT:-}" ]; then
  echo "Give the test command as the input, such as --input 'npm test'." >&2
  exit 1
fi
cp "$RAY_INPUT_FILE" "$RAYMOND_TASK_FOLDER/test-command"
echo 0 >"$RAYMOND_TASK_FOLDER/rounds"

git rev-parse --verify HEAD >/dev/null
mkdir -p .ray-worktrees
echo '*' >.ray-worktrees/.gitignore
worktree=.ray-worktrees/$RAYMOND_WORKFLOW_ID
# After a crash a state runs again from its beginning.
[ -d "$worktree" ] || git worktree add --quiet -b "ray/$RAYMOND_WORKFLOW_ID" "$worktree" >&2

# A run id is only letters, digits, _ and -, so unlike data it cannot break out of the tag.
echo "<reset cd=\"$worktree\">TEST</reset>"
