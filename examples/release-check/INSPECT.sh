# One check. $topic is an attribute of the <fork> that started this child agent.
set -euo pipefail

tree() {
  local changes
  changes=$(git --no-optional-locks status --short)
  echo "## Working tree"
  echo
  if [ -z "$changes" ]; then echo "Clean."; else sed -n '1,20s/^/    /p' <<<"$changes"; fi
}

commits() {
  local tag
  tag=$(git describe --tags --abbrev=0 2>/dev/null || true)
  echo "## Commits since ${tag:-the beginning}: $(git rev-list --count "${tag:+$tag..}HEAD")"
  echo
  git log --max-count=10 --format='    %h %s' "${tag:+$tag..}HEAD"
}

files() {
  local name
  echo "## Files"
  echo
  for name in README LICENSE CHANGELOG; do
    if [ -n "$(git ls-files ":(top,icase)$name*")" ]; then
      echo "- $name is there"
    else
      echo "- $name is missing"
    fi
  done
}

"$topic" >"$RAYMOND_TASK_FOLDER/$topic.md"
echo '<result>inspected</result>'
