# The join has waited for every child agent, so their findings are there to show a person.
set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

for topic in tree commits files; do
  cat "$topic.md"
  echo
done >findings

# Commit messages and file names are anyone's text, so they travel by RAY_OUTPUT, not in the tag.
{
  echo "Release $(cat version)?"
  echo
  cat findings
} >"$RAY_OUTPUT"
echo '<ask choices="approve:APPROVE,reject:REJECT" timeout="7d" timeout_next="REJECT"></ask>'
