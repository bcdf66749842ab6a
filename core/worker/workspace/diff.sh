# Compares two commits of a run's files, $from and $to, and writes to the file `out` in $own.
#
# It needs no worktree and no branch. $own is a git directory made for this call, which borrows
# the base from the repository and takes the rest from its file `pack`. It has
# no attributes, so nothing that a step wrote can hide a change or name a program.

compare() {
  in_own -c core.attributesFile=/dev/null -c core.quotePath=false "$@"
}

prepare_comparison() {
  # The caller has `out` open already.
  trap 'rm -rf -- "$own"' EXIT
  trap exit TERM
  find_git_directories
  has_base ||
    refuse "$repository lacks the commit $base, which this run started from" "Fetch it"
  init_borrowing "$own" --bare
  cd -- "$own"
  [[ ! -f pack ]] || in_own -c core.compression=1 unpack-objects -q <pack
}

write_patch() {
  prepare_comparison
  compare diff-tree -r -M --binary --full-index "$from" "$to" >out
}

# Each line starts with a letter that says what it is: T the totals, R a file's modes and paths,
# N its counts, F the start of its lines, L one of those, and C that the rest of them is cut.
write_preview() {
  prepare_comparison
  compare -c core.bigFileThreshold="$max_text_bytes" diff-tree -r -M --raw --numstat -p "$from" "$to" |
    awk -v max_files="$max_files" -v max_file_bytes="$max_file_bytes" -v max_bytes="$max_bytes" '
      # A file that has changed its type comes twice, under one header.
      /^diff --git / {
        if ($0 != header && ++begun <= max_files) print "F"
        if ($0 != header) file_bytes = is_cut = 0
        header = $0
        in_hunks = 0
        next
      }
      !begun && /^:/ { if (++files <= max_files) print "R" $0; next }
      !begun && NF {
        added += $1
        removed += $2
        if (++counted <= max_files) print "N" $1, $2
      }
      begun && /^@@/ { in_hunks = 1 }
      in_hunks && !is_cut && begun <= max_files {
        # Even an empty line takes a row of the page.
        size = length($0) + 40
        is_cut = file_bytes + size > max_file_bytes || bytes + size > max_bytes
        if (is_cut) { print "C"; next }
        file_bytes += size
        bytes += size
        print "L" $0
      }
      END { printf "T%d %d %d\n", files, added, removed }' >out
}
