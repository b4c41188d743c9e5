#include "pg/settings.h"

#include "pg/server.h"

namespace hevo::settings {

char *actor = nullptr;
bool allow_edits = false;
bool enable_index_worker = true;
bool enable_leaf_reader = true;
bool enable_prefetch = true;
bool enable_read_ahead = true;
bool enable_row_lock_reuse = true;
bool enable_scan_worker = true;
bool enable_skip_scan = true;
bool enable_spill = true;
bool enable_wal_writer_wakeup = true;

constexpr int kSourceTimeout = 30000;
int source_timeout = kSourceTimeout;

void define() {
    DefineCustomStringVariable("hevo.actor", "Names who makes the changes to tracked tables, for their audit trails.",
                               "If it is empty, that is the session's user.", &actor, "", PGC_USERSET, 0, nullptr,
                               nullptr, nullptr);
    DefineCustomBoolVariable("hevo.allow_edits", "Allows INSERT, COPY, UPDATE, DELETE and MERGE on histories.", nullptr,
                             &allow_edits, false, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    const auto define_switch = [](const char *name, bool &value, const char *description) {
        DefineCustomBoolVariable(name, description, nullptr, &value, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    };
    define_switch("hevo.enable_index_worker", enable_index_worker,
                  "Lets a parallel worker make the index entries of a large load.");
    define_switch("hevo.enable_leaf_reader", enable_leaf_reader,
                  "Lets a load or a skip scan find versions in the index's leaves, with no index scan.");
    define_switch("hevo.enable_prefetch", enable_prefetch, "Lets a load read versions from disk ahead of their use.");
    define_switch("hevo.enable_read_ahead", enable_read_ahead,
                  "Lets the source of hevo.sync send more changes while earlier ones are loaded.");
    define_switch("hevo.enable_row_lock_reuse", enable_row_lock_reuse,
                  "Lets a large statement on a tracked table rely on its row locks, and not lock each key again.");
    define_switch("hevo.enable_scan_worker", enable_scan_worker,
                  "Lets a parallel worker read a large history while a snapshot's rows are read.");
    define_switch("hevo.enable_skip_scan", enable_skip_scan,
                  "Lets queries, snapshots and unloads skip the versions of other times.");
    define_switch("hevo.enable_spill", enable_spill,
                  "Lets a snapshot be compared through temporary files. Otherwise what does not fit is sorted.");
    define_switch("hevo.enable_wal_writer_wakeup", enable_wal_writer_wakeup,
                  "Lets a large load have the WAL writer write its log meanwhile.");
    DefineCustomIntVariable("hevo.source_timeout", "Sets how long hevo.sync waits for a sign of life from its source.",
                            nullptr, &source_timeout, kSourceTimeout, 100, INT_MAX, PGC_USERSET, GUC_UNIT_MS, nullptr,
                            nullptr, nullptr);
    MarkGUCPrefixReserved("hevo");
}

// A migration may turn off either of the first two, but hardly does all that a dump does before anything else.
bool is_restoring() {
    return !check_function_bodies && !row_security && *namespace_search_path == '\0';
}

} // namespace hevo::settings
