# shellcheck shell=bash
# Builds the extension into a private PostgreSQL. Needs common.sh and postgres.sh.

# Usage: install_privately [sanitize]. Leaves PG_CONFIG and PATH pointing at the private copy.
install_privately() {
    local sanitize=${1:-} directory lock flags=()
    choose_postgres
    directory=$(build_directory)/pg$(postgres_major)${sanitize:+-sanitized}
    umask 022
    mkdir -p "$directory/objects"
    exec {lock}>"$directory/lock"
    flock "$lock"

    copy_postgres "$directory/postgres"
    if [[ $sanitize ]]; then
        flags=("EXTRA_FLAGS=-g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer")
        flags[0]+=" -D_GLIBCXX_ASSERTIONS"
        preload_sanitizer
    fi
    # Objects do not depend on the flags or on the server's headers, so a change in either starts afresh.
    if [[ ! $directory/objects/stamp -nt $directory/postgres/stamp || ! $directory/objects/stamp -nt ${root:?}/Makefile ]]
    then
        say "Building hevo_history for $("$PG_CONFIG" --version) in $directory"
        rm -rf "$directory/objects"
        mkdir "$directory/objects"
        touch "$directory/objects/stamp"
    fi
    make -s -k -j"$(nproc)" -C "$directory/objects" -f "$root/Makefile" "${flags[@]}" install >&2
    exec {lock}>&-
}

# The sanitizer's runtime must be the first library in a process. A wrapper covers servers that tests start, too.
preload_sanitizer() {
    local server
    server=$("$PG_CONFIG" --bindir)/postgres
    [[ -e $server.real ]] && return
    # Left to start at the first malloc, it deadlocks inside p11-kit's call of newlocale.
    cc -shared -fPIC -Wl,-z,initfirst -o "$server.so" -x c - <<<'void __asan_init(void);
        __attribute__((constructor)) static void start_sanitizer(void) { __asan_init(); }'
    mv "$server" "$server.real"
    printf '#!/bin/bash\nLD_PRELOAD=%q exec %q "$@"\n' "$(cc -print-file-name=libasan.so):$server.so" "$server.real" \
        >"$server"
    chmod +x "$server"
}
