# Follows groups.sh. Only ray holds the other end of stdin, so it closes however ray ends.

# With a deadline, in seconds since 1970, the leased groups end then unless it has been moved.
deadline=
while true; do
  left=$((deadline - SECONDS))
  ((left > 0)) || left=
  if [[ ! $left && ${leased[*]} ]]; then
    end_groups "${leased[@]}"
    leased=()
  fi
  if ! read -r ${left:+-t $left} command group; then
    # Bash 3 tells a timeout from the end of the input by nothing but the time.
    [[ $left ]] && ((SECONDS >= deadline)) && continue
    break
  fi
  case $command in
    watch) watched[group]=$group ;;
    lease) leased[group]=$group ;;
    forget) unset "watched[group]" "leased[group]" ;;
    deadline)
      [[ $deadline ]] || SECONDS=$(date +%s)
      deadline=$group
      ;;
    kill) signal_groups KILL "$group" ;;
  esac
done
end_groups "${watched[@]}"
