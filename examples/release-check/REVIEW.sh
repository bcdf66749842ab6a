# Waits for the workers' findings, then asks a person. A worker that fails stops the whole run.
set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

for topic in tree commits files; do
  until [ -e "$topic.md" ]; do sleep 0.1; done
  cat "$topic.md"
  echo
done >findings

# Commit messages and file names are anyone's text, so they travel by RAY_OUTPUT, not in the tag.
{
  echo "Release $(cat version)? Answer yes to approve."
  echo
  cat findings
} >"$RAY_OUTPUT"
echo '<ask next="REPORT" timeout="7d" timeout_next="REPORT"></ask>'
