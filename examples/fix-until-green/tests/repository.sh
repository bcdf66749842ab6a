# Makes the working folder a repository whose one file holds the wrong answer.
git init --quiet
git config user.name Test
git config user.email test@example.com
git config commit.gpgsign false
echo 41 >answer
git add answer
git commit --quiet --message 'Add the answer'
