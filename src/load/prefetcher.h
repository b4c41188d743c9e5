// Has the disk read the versions of the next few keys while the merge works on the present one.
//
// That takes a second search of the index for each, so it is done only while pages really come from the disk, and not
// from shared buffers or the kernel's cache.
#pragma once

#include "load/sorted_events.h"
#include "store/history_store.h"

namespace hevo {

class Prefetcher {
public:
    // Call it between keys.
    void run(SortedEvents &events, HistoryStore &store);

private:
    bool has_read_from_disk(); // since the last call; the first call may err towards yes

    int64 buffer_misses_ = pgBufferUsage.shared_blks_read;
    int64 disk_blocks_ = 0;
    bool has_started_ = false;
};

} // namespace hevo
