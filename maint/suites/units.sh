# shellcheck shell=bash
# For the suites that build the engine alone, in a folder of their own, and run its unit tests.

# shellcheck source=maint/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

failed=()

# attempt NAME COMMAND...: prints a line, and the output too if the command fails.
attempt() {
    local output start=$SECONDS
    if output=$(timeout --verbose --kill-after=10 "${TEST_TIME_LIMIT:-600}" "${@:2}" 2>&1); then
        printf 'ok     %s (%d s)\n' "$1" $((SECONDS - start))
        sed -n 's/^\[  SKIPPED \] \([a-z_0-9]*\)$/         skipped: \1/p' <<<"$output" | sort -u
    else
        printf '%s\nFAILED %s\n' "$output" "$1"
        failed+=("$1")
    fi
}

# run_unit_tests FOLDER LEFT_OUT [LAUNCHER...]: builds and runs those whose names match TEST_CASES
# and not LEFT_OUT. test_counts is always left out: it needs a second build of the engine.
run_unit_tests() {
    local test tests
    quietly make_in "$1" Makefile
    # shellcheck disable=SC2016 # make expands it
    mapfile -t tests < <(make_in "$1" --eval='names: ; @printf "%s\n" $(unit_tests)' names |
        grep -E "${TEST_CASES-}" | grep -vE "test_(counts${2:+|$2})$")
    ((${#tests[@]})) || die "no unit test matches \"${TEST_CASES-}\""
    step "Building in $1"
    quietly make_in "$1" "${tests[@]}"
    for test in "${tests[@]}"; do
        attempt "${1##*/}: ${test##*/}" "${@:3}" "$1/$test"
    done
}

conclude() {
    ((${#failed[@]} == 0)) || {
        printf 'failed: %s\n' "${failed[@]}" >&2
        exit 1
    }
}
