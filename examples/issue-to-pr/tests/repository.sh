# Makes the working folder a repository with one commit.
git init --quiet
git config user.name Test
git config user.email test@example.com
git config commit.gpgsign false
echo 41 >answer
# For a workspace with base: origin/main and setup: npm ci.
echo '{}' >package.json
echo '{ "lockfileVersion": 3, "packages": { "": {} } }' >package-lock.json
git add --all
git commit --quiet --message 'Add an answer'
git update-ref refs/remotes/origin/main HEAD
