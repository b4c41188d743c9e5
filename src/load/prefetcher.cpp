#include "pg/disk_watch.h"

extern "C" {
#include "utils/pg_rusage.h"
}

namespace hevo {

bool DiskWatch::saw_reads() {
    constexpr int64 kFewPages = 4;
    // Asking the kernel takes a system call, which a load from shared buffers is spared.
    if (pgBufferUsage.shared_blks_read - std::exchange(buffer_misses_, pgBufferUsage.shared_blks_read) <= kFewPages)
        return false;
    PGRUsage usage;
    pg_rusage_init(&usage);
    return usage.ru.ru_inblock > std::exchange(disk_blocks_, usage.ru.ru_inblock);
}

} // namespace hevo
