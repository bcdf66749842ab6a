# Every state works in the run's own worktree, so your checkout is never edited.
set -euo pipefail

echo 0 >"$RAYMOND_TASK_FOLDER/rounds"

echo '<goto>TEST</goto>'
