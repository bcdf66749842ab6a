# This state has your credentials, so it works in your checkout, where no agent has written.
set -e
cd "$RAY_REPOSITORY"

origin=$(git remote get-url origin) || true
case $origin in
  "")
    echo "There is no remote. Merge it with: git merge $RAY_BRANCH"
    ;;
  *github.com*)
    git push origin "$RAY_BRANCH" >&2
    # Left to itself, gh prefers a remote named upstream, and with several commits drops the issue.
    repo=$(grep -oE '[^:/]+/[^/]+$' <<<"${origin%/}")
    title=$(git log -1 --no-show-signature --format=%s "$RAY_BRANCH")
    git log -1 --no-show-signature --format=%b "$RAY_BRANCH" |
      gh pr create --repo "${repo%.git}" --head "$RAY_BRANCH" --title "${title:0:250}" --body-file -
    ;;
  *)
    git push origin "$RAY_BRANCH" >&2
    echo "Pushed $RAY_BRANCH"
    ;;
esac >"$RAY_OUTPUT"
echo '<result></result>'
