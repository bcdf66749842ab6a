# This state has your credentials, so it works in your checkout, where no agent has written.
set -e
cd "$RAY_REPOSITORY"

case $(git remote get-url origin) in
  "")
    echo "There is no remote. Merge it with: git merge $RAY_BRANCH"
    ;;
  *github.com*)
    git push origin "$RAY_BRANCH" >&2
    gh pr create --head "$RAY_BRANCH" --fill
    ;;
  *)
    git push origin "$RAY_BRANCH" >&2
    echo "Pushed $RAY_BRANCH"
    ;;
esac >"$RAY_OUTPUT"
echo '<result></result>'
