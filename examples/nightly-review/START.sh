# Forks a reviewer for each file that has changed since the last tag, and joins them.
set -euo pipefail
task=$RAYMOND_TASK_FOLDER

git rev-parse HEAD >"$task/commit"
since=$(git describe --tags --abbrev=0 2>/dev/null || git hash-object -t tree /dev/null)

# A file's name is data, so a worker gets only the number of its diff.
count=0
while IFS= read -r -d '' file; do
  count=$((count + 1))
  git diff --no-color --no-ext-diff "$since" HEAD -- ":(top,literal)$file" >"$task/$count.diff"
  echo "<fork task=\"inherit\" number=\"$count\">REVIEW</fork>"
done < <(git diff --name-only -z "$since" HEAD)

if [ "$count" -eq 0 ]; then
  echo '<result>Nothing has changed since the last release.</result>'
else
  echo '<join>DECIDE</join>'
fi
