# Commits what the person saw, with the issue as the message.
set -e

git add --all
git commit --quiet --allow-empty --message "$RAY_RUN_INPUT"
echo '<goto>PUSH</goto>'
