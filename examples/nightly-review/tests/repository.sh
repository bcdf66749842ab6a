git init --quiet
echo one >one.txt
git add --all
git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false \
  commit --quiet --message First
