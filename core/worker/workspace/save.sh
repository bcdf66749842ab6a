# Takes a checkpoint: it describes the worktree as git objects, and packs those that are new.
#
# The last checkpoint comes as last_head, last_tip, last_files, last_index, last_operation and
# last_task. `files` and `task` are chains of commits, so that git stores only a file's change.

# What git keeps of a merge, a rebase or a cherry-pick that has stopped half-way.
OPERATION_FILES=(
  MERGE_HEAD MERGE_MSG MERGE_MODE SQUASH_MSG CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD
  rebase-merge rebase-apply sequencer
)

save() {
  local head head_ref tip files index operation= task= needs=() reading link= name
  find_git_directories
  [[ -e $tree/.git && -f $steps_git/HEAD ]] ||
    refuse "The worktree $tree has lost its .git" "Retry, and ray makes it again"
  # Through a link, a confined step could have us copy what is hidden from it.
  ! has_private_git || link=$(find "$steps_git" ! -type f ! -type d)
  [[ ! $link ]] || refuse "${link%%$'\n'*} is no plain file" "Remove it, and retry"
  # One process at a time works here, so a lock is a dead one's.
  rm -f -- "$own"/*.lock "$own/new.pack"
  cd -- "$tree"
  read_index >"$own/index-tree" &
  reading=$!
  head_ref=$(in_steps_git symbolic-ref -q HEAD) || true
  tip=$(in_steps_git rev-parse -q --verify "refs/heads/$branch") || tip=$last_tip
  head=$tip
  [[ $head_ref == "refs/heads/$branch" ]] || head=$(in_steps_git rev-parse -q --verify HEAD) ||
    head=$tip
  list_changes
  wait $reading
  index=$(<"$own/index-tree")
  add_changes
  files=$(commit_index "$last_files")
  read_operation
  [[ ! $task_folder ]] || task=$(commit_task_folder)
  pack_new_objects
  # If the user has taken the branch meanwhile, `remove` saves these commits under another name.
  ! has_private_git || move_branch "$tip" "$last_tip" || true

  for name in head head_ref tip files index operation task; do emit $name "${!name}"; done
  emit needs "${needs[*]}"
}

# Prints the steps' index as a tree, and leaves its conflicts in a file.
read_index() {
  local copy=$own/steps-index shared
  export GIT_INDEX_FILE=$copy.work
  [[ -f $steps_git/index && ! -L $steps_git/index ]] ||
    refuse "The worktree $tree has lost its index" "Run git reset there"
  if [[ ! -s $copy.tree ]] || ! cmp -s -- "$steps_git/index" "$copy"; then
    rm -f -- "$copy.tree"
    cp -- "$steps_git/index" "$copy"
    cp -- "$copy" "$copy.work"
    for shared in "$steps_git"/sharedindex.*; do [[ -L $shared ]] || cp -- "$shared" "$own"; done
    : >"$own/conflicts"
    if ! in_own write-tree --missing-ok >"$copy.new" 2>/dev/null; then
      in_own ls-files -z --unmerged >"$own/conflicts"
      while IFS= read -rd '' line; do
        printf '%s\0' "${line#*$'\t'}"
      done <"$own/conflicts" | in_own update-index -z --force-remove --stdin
      in_own write-tree --missing-ok >"$copy.new"
    fi
    mv -- "$copy.new" "$copy.tree"
  fi
  echo "$(<"$copy.tree")"
}

# Sets `changed` and `deleted` to what differs from our index. `git add` would do it in one call,
# but it runs git in every nested repository, with that one's config.
list_changes() {
  local line
  changed=() deleted=() has_new_rules=
  in_own -c core.untrackedCache=true -c status.showUntrackedFiles=all \
    status --porcelain -z --no-renames --ignore-submodules=all >"$own/status"
  while IFS= read -rd '' line; do
    case $line in
      ?\ *) continue ;;
      ?D*) deleted+=("${line:3}") ;;
      *) changed+=("${line:3}") ;;
    esac
    [[ $line != *[\ /].gitignore ]] || has_new_rules=1
  done <"$own/status"
}

add_changes() {
  local path
  # What git now ignores leaves the checkpoint, unless the steps track it.
  if [[ $has_new_rules ]]; then
    in_own ls-files -z --cached --ignored --exclude-standard >"$own/status"
    in_own update-index -z --force-remove --stdin <"$own/status"
    list_changes
    GIT_INDEX_FILE=$own/steps-index in_own ls-files -z --cached --ignored --exclude-standard \
      >"$own/status"
    while IFS= read -rd '' path; do add_if_file "$path"; done <"$own/status"
  fi
  # A file that a step has staged counts, even if git would ignore it.
  if [[ $index != "$last_index" ]]; then
    in_own diff-tree -r -z --name-only --diff-filter=A "$last_index" "$index" >"$own/status"
    while IFS= read -rd '' path; do add_if_file "$path"; done <"$own/status"
  fi
  ((${#deleted[@]} == 0)) ||
    printf '%s\0' "${deleted[@]}" | in_own update-index -z --force-remove --stdin
  # So that a change does not rewrite the whole index.
  add_to_index -c core.splitIndex=true
}

add_if_file() { [[ ! -f $1 && ! -L $1 ]] || changed+=("$1"); }

# Adds `changed`, once their sizes show that they are worth reading. Takes options for git.
add_to_index() {
  ((${#changed[@]})) || return 0
  printf '%s\0' "${changed[@]}" | { xargs -0 ls -ldn -- 2>/dev/null || true; } |
    awk '/^-/ && !seen[$0]++ { size = $5; for (i = 0; i < 8; i++) sub(/^[^ ]+ +/, ""); print size, $0 }' |
    check_size
  printf '%s\0' "${changed[@]}" | in_own "$@" update-index -z --add --remove --replace --stdin
}

# Reads lines of a size and a name.
check_size() {
  local largest
  largest=$(sort -rn | awk -v limit="$max_bytes" '
    NR <= 5 { size = $1; named = named sprintf("%s%s (%.1f MiB)", NR > 1 ? ", " : "", substr($0, length(size) + 2), size / 1048576) }
    { total += $1 }
    END { if (total > limit) print named }')
  [[ ! $largest ]] || refuse \
    "The changes in $PWD pass the $((max_bytes / 1048576)) MiB that one checkpoint takes. The largest files are $largest" \
    "Delete them or have git ignore them, take them out of any new commit, and retry"
}

# Prints a commit of the index that follows $1, or $1 itself if it has the same files.
commit_index() {
  local made
  set -e
  made=$(in_own write-tree --missing-ok)
  [[ $1 && $made == $(in_own rev-parse "$1^{tree}") ]] && echo "$1" && return
  in_own commit-tree ${1:+-p "$1"} -m checkpoint "$made"
}

commit_task_folder() {
  local path entries
  set -e
  [[ $last_task ]] && ! in_own cat-file -e "$last_task" 2>/dev/null && last_task=
  [[ -d $task_folder && ! -L $task_folder ]] || { echo "$last_task" && return; }
  shopt -s dotglob
  entries=("$task_folder"/*)
  [[ ${#entries[@]} != 0 || $last_task ]] || return 0
  cd -- "$task_folder"
  export GIT_INDEX_FILE=$task_index
  in_own ls-files -z --modified --others >"$own/status"
  changed=()
  while IFS= read -rd '' path; do changed+=("$path"); done <"$own/status"
  in_own ls-files -z --deleted | in_own update-index -z --force-remove --stdin
  add_to_index -c core.autocrlf=false
  commit_index "$last_task"
}

# Sets `operation` to a tree of those files and the conflicts, and `needs` to the commits they name.
read_operation() {
  local name present=() line fields
  for name in "${OPERATION_FILES[@]}"; do [[ ! -e $steps_git/$name ]] || present+=("$name"); done
  [[ ${#present[@]} != 0 || -s $own/conflicts ]] || return 0
  local -x GIT_INDEX_FILE=$own/operation-index
  rm -f -- "$GIT_INDEX_FILE"
  cd -- "$steps_git"
  ((${#present[@]} == 0)) ||
    find "${present[@]}" -type f -print0 | in_own -c core.autocrlf=false update-index -z --add --stdin
  while IFS= read -rd '' line; do
    fields=(${line%%$'\t'*})
    printf '%s %s\tconflicts/%s/%s\0' "${fields[@]}" "${line#*$'\t'}"
  done <"$own/conflicts" | in_own update-index -z --index-info
  operation=$(in_own write-tree)
  for name in {MERGE,CHERRY_PICK,REVERT,REBASE}_HEAD rebase-{merge,apply}/{onto,orig-head,autostash}; do
    [[ ! -f $name || -L $name ]] || needs+=($(sed -n '/^[0-9a-f]\{40,64\}$/p' "$name"))
  done
  cd -- "$tree"
}

pack_new_objects() {
  local revisions=() staged
  [[ $files == "$last_files" ]] || revisions+=("$files" "^$last_files")
  if [[ $task && $task != "$last_task" ]]; then
    revisions+=("$task")
    [[ ! $last_task ]] || ! in_own cat-file -e "$last_task" 2>/dev/null || revisions+=("^$last_task")
  fi
  if [[ "$head $tip $index $operation" != "$last_head $last_tip $last_index $last_operation" ]]; then
    # Git compares a commit with its parents path by path, but would read all of a bare tree.
    staged=$(in_own commit-tree -p "$last_files" -m index "$index")
    revisions+=("$head" "$tip" "$staged" $operation "${needs[@]}")
    revisions+=("^$base" "^$last_head" "^$last_tip" "^$last_files")
  fi
  ((${#revisions[@]})) || return 0
  printf '%s\n' "${revisions[@]}" |
    in_own pack-objects -q --revs --thin --delta-base-offset --stdout >"$own/new.pack"
  (($(wc -c <"$own/new.pack") > max_bytes)) || return 0
  printf '%s\n' "${revisions[@]}" | in_own rev-list --objects --stdin |
    in_own cat-file --batch-check='%(objectsize) %(rest)' | check_size
}

# Says what the worktree holds beyond its commits, and beyond the checkpoint just taken.
survey_work() {
  local committed head_tree
  find_git_directories
  cd -- "$tree"
  list_changes
  ((${#changed[@]} == 0)) || emit unsaved "${changed[0]}"
  [[ ! -e $entry/locked ]] || emit is_locked 1
  head_tree=$(in_own rev-parse "$last_head^{tree}")
  committed=$(in_steps_git for-each-ref --count=1 --contains "$last_head" refs/heads refs/remotes)
  [[ $committed && ! $last_operation && $last_index == "$head_tree" &&
    $(in_own rev-parse "$last_files^{tree}") == "$head_tree" ]] || emit is_uncommitted 1
}
