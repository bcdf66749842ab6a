# Every state works in the run's own worktree, so your checkout is never edited.
set -euo pipefail

if [ -z "${RAYMOND_INPUT:-}" ]; then
  echo "Give the test command as the input, such as --input 'npm test'." >&2
  exit 1
fi
cp "$RAY_INPUT_FILE" "$RAYMOND_TASK_FOLDER/test-command"
echo 0 >"$RAYMOND_TASK_FOLDER/rounds"

echo '<goto>TEST</goto>'
