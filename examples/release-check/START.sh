# Forks a child agent for each check. They share this agent's task folder and leave their findings in it.
set -euo pipefail

if ! git rev-parse --verify --quiet HEAD >/dev/null; then
  echo "Run release-check in a git repository that has a commit; $PWD is none." >&2
  exit 1
fi
printf '%s' "${RAYMOND_INPUT:-$(git describe --tags --always)}" >"$RAYMOND_TASK_FOLDER/version"

echo '<fork task="inherit" topic="tree">INSPECT</fork>'
echo '<fork task="inherit" topic="commits">INSPECT</fork>'
echo '<fork task="inherit" topic="files">INSPECT</fork>'
echo '<join>REVIEW</join>'
