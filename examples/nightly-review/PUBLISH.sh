# workflow.yaml makes this state at_most_once: after a crash in it, a person decides what follows.
set -euo pipefail

if [ "$(cat "$RAY_INPUT_FILE")" != passed ]; then
  echo '<goto input="CI did not pass">HOLD</goto>'
  exit
fi
commit=$(cat "$RAYMOND_TASK_FOLDER/commit")
git tag "release-${commit:0:7}" "$commit"
echo "Published release-${commit:0:7}" >"$RAY_OUTPUT"
echo '<result></result>'
