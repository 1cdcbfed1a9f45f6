#!/usr/bin/env bash
# Takes orders from one PHP process. When its pipe closes, ends that process's children and removes its files.

declare -A groups=()
directories=()
while read -r order subject; do
    case $order in
        kill) groups[$subject]=1 ;;
        spare) unset "groups[$subject]" ;;
        remove) directories+=("$subject") ;;
    esac
done

for group in "${!groups[@]}"; do
    kill -KILL -- "-$group" 2>/dev/null
done
for directory in "${directories[@]}"; do
    # A dying server may still create a file, and a test may have left a directory read-only.
    for _ in 1 2 3; do
        rm -rf -- "$directory" 2>/dev/null && break
        sleep 0.2
        find "$directory" -type d -exec chmod u+rwx {} \;
    done
done
