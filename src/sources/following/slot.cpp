#include "sources/following/slot.h"

#include "pg/settings.h"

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

int64 read_timeline(Connection &replication) {
    replication.run("IDENTIFY_SYSTEM");
    return pg_strtoint64(replication.value(0, 1));
}

bool descends_from(Connection &replication, int64 present, int64 earlier, XLogRecPtr position) {
    if (present <= earlier)
        return present == earlier;
    // A line for each ancestor: its number, the position at which it was left, and why.
    replication.run(psprintf("TIMELINE_HISTORY %lld", static_cast<long long>(present)));
    const char *start = psprintf("\n%lld\t", static_cast<long long>(earlier));
    const char *line = strstr(psprintf("\n%s", replication.value(0, 1)), start);
    if (line == nullptr)
        return false;
    line += strlen(start);
    return position <= DatumGetLSN(parsed(pnstrdup(line, strcspn(line, "\t\n")), PG_LSNOID));
}

// A stream moves restart_lsn by only one record of running transactions for each confirmation. Reading the confirmed
// log again passes them all. What that has gained stays if it is cut short.
void release_log(Connection &source, const char *slot) {
    constexpr int kNegligibleBytes = 256 << 10;
    wait_for_slot(source, slot);
    source.try_to_run(psprintf(R"(
        SET LOCAL statement_timeout = %d;
        SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots
        WHERE slot_name = %s AND confirmed_flush_lsn - restart_lsn > %d)",
                               settings::source_timeout / 2 + 1, quote_literal_cstr(slot), kNegligibleBytes),
                      {ERRCODE_QUERY_CANCELED, ERRCODE_LOCK_NOT_AVAILABLE});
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
