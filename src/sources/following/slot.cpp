#include "sources/following/slot.h"

extern "C" {
#include "access/xlog.h"
}

namespace hevo {
namespace {

enum SlotColumn { kUser, kConfirmed, kIsInvalid };

// Leaves the slot's row as the connection's result. The process of a sync that was just ended needs a moment to notice.
bool wait_for_slot(Connection &source, const char *slot) {
    constexpr int kPollMilliseconds = 10;
    const char *query = psprintf(R"(
        SELECT active_pid, confirmed_flush_lsn,
               wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL
               OR to_jsonb(s) ->> 'conflicting' = 'true' OR database <> current_database()
        FROM pg_replication_slots s WHERE slot_name = %s)",
                                 quote_literal_cstr(slot));
    const TimestampTz deadline = source_deadline();
    for (source.run(query); source.rows() > 0 && *source.value(0, kUser) != '\0'; source.run(query)) {
        if (GetCurrentTimestamp() >= deadline)
            ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                    errmsg("slot \"%s\" of server \"%s\" is in use by process %s", slot, source.server(),
                           source.value(0, kUser)),
                    errhint("If an earlier sync left it behind, end it in the source with pg_terminate_backend."));
        pause_for(kPollMilliseconds);
    }
    return source.rows() > 0;
}

const char *name_from(const char *seed) {
    const uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char *>(seed), strlen(seed), 0);
    return psprintf("hevo_%016llx", static_cast<unsigned long long>(hash));
}

XLogRecPtr create_slot(Connection &replication, const char *slot, const char *kind) {
    replication.run(psprintf("CREATE_REPLICATION_SLOT %s %s pgoutput USE_SNAPSHOT", slot, kind));
    return replication.position(0, 1);
}

} // namespace

const char *slot_name_for(const char *follow_id) {
    return name_from(psprintf("%s %llu %u %u %s", follow_id, static_cast<unsigned long long>(GetSystemIdentifier()),
                              GetWALInsertionTimeLine(), MyDatabaseId, DataDir));
}

const char *find_slot_fault(Connection &source, const char *slot, XLogRecPtr position) {
    if (!wait_for_slot(source, slot))
        return "the slot is gone";
    if (source.flag(0, kIsInvalid))
        return "the slot is invalid";
    return source.position(0, kConfirmed) > position ? "the slot is ahead of this database" : nullptr;
}

void drop_slot(Connection &source, const char *slot) {
    if (wait_for_slot(source, slot))
        source.run(psprintf("SELECT pg_drop_replication_slot(%s)", quote_literal_cstr(slot)));
}

XLogRecPtr begin_snapshot(Connection &replication, const char *slot) {
    replication.run("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ");
    if (slot != nullptr)
        return create_slot(replication, slot, "LOGICAL");

    // Only a new slot ties a snapshot to a position. The snapshot outlasts it.
    slot =
        psprintf("%s_copy", name_from(psprintf("%d %lld", MyProcPid, static_cast<long long>(GetCurrentTimestamp()))));
    const XLogRecPtr position = create_slot(replication, slot, "TEMPORARY LOGICAL");
    replication.run(psprintf("DROP_REPLICATION_SLOT %s", slot));
    return position;
}

} // namespace hevo
