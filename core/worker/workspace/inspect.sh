# Checks that a run can have a worktree, before anything is made.

# $repository is the run's working folder at first, and $base a ref.
inspect() {
  local version top commit found name
  type -P git >/dev/null || refuse "A worktree needs git, which is not installed" \
    "Install git 2.32 or later"
  version=$(git --version)
  [[ $version =~ \ ([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= 2032)) ||
    refuse "A worktree needs git 2.32 or later, and this is $version" "Upgrade git"
  top=$(in_repository rev-parse --show-toplevel 2>&1) ||
    refuse "A worktree needs a git checkout, and $repository is in none (${top%%$'\n'*})" \
      "Start the run in one, or make one with git init and a first commit"
  emit subfolder "$(in_repository rev-parse --show-prefix)"
  emit repository "$top"
  repository=$top
  [[ $top != *$'\n'* ]] || refuse "The path $top holds a line break" "Rename that folder"

  if ! commit=$(in_repository rev-parse -q --verify --end-of-options "$base^{commit}"); then
    [[ $base != HEAD ]] || refuse "$top has no commit yet to make a worktree from" "Make one first"
    refuse "The workspace's base \"$base\" names no commit in $top" "Correct it, or fetch it"
  fi
  emit base "$commit"
  found=$(in_repository rev-parse --absolute-git-dir)
  [[ $base != HEAD || ! -d $found/rebase-merge && ! -d $found/rebase-apply ]] ||
    refuse "$top is in the middle of a rebase, so its HEAD is half-way" \
      "Finish or abort the rebase, or name a branch as the workspace's base"

  found=$(in_repository ls-tree -r "$commit" | sed -n $'s/^160000 [^\t]*\t//p')
  [[ ! $found ]] || refuse "$top has the submodule ${found%%$'\n'*}, which no checkpoint can hold" \
    "Run it without a workspace"
  for name in $(filters_of "$commit"); do
    [[ $name != lfs ]] || refuse "$top uses Git LFS, whose files no checkpoint can hold" \
      "Run it without a workspace"
    ! in_repository config --get "filter.$name.smudge" >/dev/null ||
      refuse "$top checks files out through the filter \"$name\", and ray runs no filter" \
        "Run it without a workspace"
  done
  if in_repository config --get-regexp '^remote\..*\.promisor$' >/dev/null; then
    found=$(in_repository rev-list --objects --missing=print "$commit^{tree}" | sed -n '/^?/p')
    [[ ! $found ]] || refuse "$top is a partial clone that lacks files of \"$base\"" \
      "Check that commit out once in full, which fetches them"
  fi

  for name in ray $branch; do
    [[ ! $(tip_of "$name") ]] ||
      refuse "The run cannot have its branch, since $top has a branch \"$name\"" \
        "Rename it with git branch -m $name NEW"
  done
  [[ ! $tree || ! -e $tree ]] || refuse "The worktree of an earlier run is still at $tree" \
    "Choose another run id, or move that folder away"
}

filters_of() {
  { in_repository grep -h --no-color -e filter= "$1" -- ':(glob)**/.gitattributes' || true; } |
    sed -n '/^[^#]*[[:space:]]filter=/s/.*filter=\([[:alnum:]_.-]*\).*/\1/p' | sort -u
}
