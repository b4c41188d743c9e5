# shellcheck shell=bash
# Runs a list of checks to its end, and counts them. Needs common.sh, Debian 12 and micromamba.

cd "${root:?}" || exit
work=$(mktemp -d -t hevo-checks.XXXXXX)
trap 'rm -rf "$work"' EXIT
chmod a+rx "$work"
umask 022
export HEVO_BUILD_DIR=$work/build EXTRA_FLAGS=-Werror PG_CONFIG=/usr/lib/postgresql/15/bin/pg_config
need_packages postgresql-15 postgresql-15-{periods,pgtap,plpgsql-check,wal2json} python3-psycopg2

passed=0
skipped=0
failed=()

check() {
    local began=$SECONDS
    say "=== $*"
    if "$@"; then passed=$((passed + 1)); else failed+=("$*"); fi
    say "=== took $((SECONDS - began)) s"
}

# The acceptance checks are kept beside the checkout, where not everyone has them.
check_acceptance() {
    if [[ -d ../shared/acceptance ]]; then
        check scripts/sandbox "$@"
    else
        say "=== skipped, as there is no ../shared: $*"
        skipped=$((skipped + 1))
    fi
}

# Usage: install_postgres VERSION. It goes to $work/VERSION.
install_postgres() { quietly micromamba create -y -p "$work/$1" --override-channels -c conda-forge "postgresql=$1"; }

report_checks() {
    local command
    for command in "${failed[@]}"; do say "FAILED: $command"; done
    echo "$passed passed, ${#failed[@]} failed, $skipped skipped"
    ((${#failed[@]} == 0))
}
