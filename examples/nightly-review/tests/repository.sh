git init --quiet
echo one >one.txt
git add --all
git -c user.name=Test -c user.email=test@example.com commit --quiet --message First
