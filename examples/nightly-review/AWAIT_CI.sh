# CI posts {"event":"ci_done","key":"<commit>","payload":"passed"} to /v1/api/events. If it has
# already, the event is parked and this wait takes it at once.
set -euo pipefail

# A wait with no key attribute takes its key from RAY_OUTPUT.
cp "$RAYMOND_TASK_FOLDER/commit" "$RAY_OUTPUT"
echo '<wait event="ci_done" timeout="2h" timeout_next="HOLD">PUBLISH</wait>'
