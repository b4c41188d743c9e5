// The module's own settings.
#pragma once

namespace hevo::settings {

extern char *actor; // never nullptr
extern bool allow_edits;

// Each turns off one way of going faster, and none changes a result.
extern bool enable_index_worker;
extern bool enable_leaf_reader;
extern bool enable_prefetch;
extern bool enable_read_ahead;
extern bool enable_row_lock_reuse;
extern bool enable_scan_worker;
extern bool enable_skip_scan;
extern bool enable_spill;
extern bool enable_wal_writer_wakeup;

extern int source_timeout; // in milliseconds

void define();

// Whether the connection is running the output of pg_dump.
bool is_restoring();

} // namespace hevo::settings
