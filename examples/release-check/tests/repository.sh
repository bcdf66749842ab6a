# Makes the working folder a repository with one commit.
git init --quiet
echo 'A project.' >README.md
git add README.md
git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false \
  commit --quiet --message 'Add a README'
