# shellcheck shell=bash
# Completes shmcoll's commands, options and operations, all of which it reads from --help.

_shmcoll() {
    local shmcoll=$1 word=$2 before=$3 command=${COMP_WORDS[1]} help words='' listed='' at
    if ((COMP_CWORD == 1)); then
        words="$("$shmcoll" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p') --help --version"
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
        return
    fi
    # Only a name, since a word that the user has half typed must not be run.
    [[ $command =~ ^[a-z]+$ ]] && help=$("$shmcoll" "$command" --help 2>/dev/null) || return

    # Bash splits --option=value into three words.
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    if [[ $command == run || $command == compare ]]; then
        for ((at = 2; at <= COMP_CWORD; at++)); do
            case ${COMP_WORDS[at - 1]}:${COMP_WORDS[at]} in
            *:-* | *:= | =:* | --runs:* | --plot:*) ;;
            *)
                _command_offset "$at"
                return
                ;;
            esac
        done
    fi

    case $command:$before:$word in
    *:--mode:*) words='auto single stream cycle' ;;
    *:--memory:*) words='malloc alloc_mem' ;;
    *:*:-*) words="$(grep -oE -- '--[a-z][a-z-]*' <<<"$help") --help" ;;
    *:--ops:* | explain:explain:*)
        words=$(sed -n '/^Operations:/,$ { /^  and /d; s/^  //p }' <<<"$help")
        listed=${word%"${word##*,}"}
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${word#"$listed"}")
}

complete -o default -F _shmcoll shmcoll
