#include "load/prefetcher.h"

#include "pg/settings.h"

extern "C" {
#include "utils/pg_rusage.h"
}

namespace hevo {

void Prefetcher::run(SortedEvents &events, HistoryStore &store) {
    if (!events.has_new_lookahead() || !settings::enable_prefetch || effective_io_concurrency == 0 ||
        !has_read_from_disk())
        return;
    if (!std::exchange(has_started_, true))
        elog(DEBUG1, "prefetching versions");
    events.visit_lookahead([&](const Event &event) { store.prefetch(event); });
}

bool Prefetcher::has_read_from_disk() {
    constexpr int64 kFewPages = 4;
    // Asking the kernel takes a system call, which a load from shared buffers is spared.
    if (pgBufferUsage.shared_blks_read - std::exchange(buffer_misses_, pgBufferUsage.shared_blks_read) <= kFewPages)
        return false;
    PGRUsage usage;
    pg_rusage_init(&usage);
    return usage.ru.ru_inblock > std::exchange(disk_blocks_, usage.ru.ru_inblock);
}

} // namespace hevo
