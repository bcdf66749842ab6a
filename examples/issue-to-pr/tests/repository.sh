# Makes the working folder a repository with one commit.
git init --quiet
git config user.name Test
git config user.email test@example.com
git config commit.gpgsign false
echo 41 >answer
git add answer
git commit --quiet --message 'Add an answer'
