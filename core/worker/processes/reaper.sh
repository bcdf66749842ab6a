# Follows groups.sh. Only ray holds the other end of stdin, so it closes however ray ends.

# With a deadline, in seconds since 1970, the groups end then unless it has been moved.
deadline=
while true; do
  if [[ $deadline ]] && ((SECONDS >= deadline)); then
    end_groups "${watched[@]}"
    deadline=
  fi
  if ! read -r ${deadline:+-t $((deadline > SECONDS ? deadline - SECONDS : 1))} command group; then
    # Bash 3 tells a timeout from the end of the input by nothing but the time.
    [[ $deadline ]] && ((SECONDS >= deadline)) && continue
    break
  fi
  case $command in
    watch) watched[group]=$group ;;
    forget) unset "watched[group]" ;;
    deadline)
      [[ $deadline ]] || SECONDS=$(date +%s)
      deadline=$group
      ;;
    kill) signal_groups KILL "$group" ;;
  esac
done
end_groups "${watched[@]}"
