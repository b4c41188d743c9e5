// Tells whether this backend's pages come from the disk, as opposed to shared buffers or the kernel's cache.
#pragma once

#include "pg/server.h"

namespace hevo {

class DiskWatch {
public:
    // Whether more than a few have since the last call. The first call may err towards yes.
    bool saw_reads();

private:
    int64 buffer_misses_ = pgBufferUsage.shared_blks_read;
    int64 disk_blocks_ = 0;
};

} // namespace hevo
