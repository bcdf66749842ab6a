# The input is the join's: a JSON array of each reviewer's id and result.
set -euo pipefail

{
  echo "Release $(cat "$RAYMOND_TASK_FOLDER/commit")? The reviews:"
  echo
  cat "$RAY_INPUT_FILE"
} >"$RAY_OUTPUT"
echo '<ask choices="approve:AWAIT_CI,reject:HOLD" timeout="20h" timeout_next="HOLD"></ask>'
