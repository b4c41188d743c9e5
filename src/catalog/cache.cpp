#include "catalog/cache.h"

#include "catalog/feeders.h"
#include "catalog/tables.h"

namespace hevo {
namespace {

struct Entry {
    Entry *next;
    MemoryContext context;
    const History *history;
    bool valid;
};

Entry *entries = nullptr;
uint64 invalidations = 1;

// A change of settings invalidates the history's relation: see hevo_settings_changed.
void invalidate(Datum /*argument*/, Oid relation) {
    invalidations++;
    for (Entry *entry = entries; entry != nullptr; entry = entry->next)
        if (!OidIsValid(relation) || relation == entry->history->table || relation == entry->history->memo_table)
            entry->valid = false;
}

void invalidate_all(Datum argument, int /*cache*/, uint32 /*hash*/) {
    invalidate(argument, InvalidOid);
}

// A load that is still running may be using a stale entry, so it goes with the transaction.
void retire_stale_entries() {
    for (Entry **link = &entries; *link != nullptr;) {
        Entry *entry = *link;
        if (entry->valid) {
            link = &entry->next;
        } else {
            *link = entry->next;
            MemoryContextSetParent(entry->context, TopTransactionContext);
        }
    }
}

Entry *build_entry(Oid table) {
    retire_stale_entries();

    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "hevo history", ALLOCSET_SMALL_SIZES);
    const uint64 before = catalog_changes();
    Relation relation = table_open(table, NoLock);
    Entry *entry = in_context(context, [&] {
        const History *history = describe_history(relation);
        return make<Entry>(Entry{entries, context, history, catalog_changes() == before});
    });
    table_close(relation, NoLock);
    MemoryContextSetParent(context, CacheMemoryContext);
    return entries = entry;
}

const pg_uuid_t &parsed_id(const char *text) {
    return *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(text)));
}

} // namespace

uint64 catalog_changes() {
    static bool listening = false;
    if (!listening) {
        CacheRegisterRelcacheCallback(invalidate, 0);
        CacheRegisterSyscacheCallback(NAMESPACEOID, invalidate_all, 0);
        listening = true;
    }
    return invalidations;
}

const History &open_history(Oid table, LOCKMODE mode) {
    LockRelationOid(table, mode);
    check_catalog_version();
    if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the history with OID %u no longer exists", table));
    const Entry *entry = entries;
    while (entry != nullptr && !(entry->valid && entry->history->table == table))
        entry = entry->next;
    if (entry != nullptr) {
        LockRelationOid(entry->history->memo_table, mode);
        if (entry->valid)
            return *entry->history;
        UnlockRelationOid(entry->history->memo_table, mode);
    }
    // Our lock keeps a new description right for this use, even if some invalidation bars it from later ones.
    const History &history = *build_entry(table)->history;
    LockRelationOid(history.memo_table, mode);
    return history;
}

bool is_up_to_date(const History &history) {
    AcceptInvalidationMessages();
    const Entry *entry = entries;
    while (entry != nullptr && entry->history != &history)
        entry = entry->next;
    return entry != nullptr && entry->valid;
}

void unlock_history(const History &history, LOCKMODE mode) {
    UnlockRelationOid(history.memo_table, mode);
    UnlockRelationOid(history.table, mode);
}

Feeder feeder_of(const TriggerData &trigger) {
    check_not_restoring_data(trigger.tg_relation);
    struct Known {
        Oid history;
        std::array<char, 4 * NAMEDATALEN + 2> source; // room for two names of nothing but quotes
    };
    static std::array<Cached<Known>, 61> recent;
    const Oid id = trigger.tg_trigger->tgoid;
    const Known &known = recent[id % recent.size()].get(
        [&] {
            Known found{find_history(parsed_id(trigger.tg_trigger->tgargs[0])), {}};
            strlcpy(found.source.data(), qualified_name(RelationGetRelid(trigger.tg_relation)), found.source.size());
            return found;
        },
        id);
    const Feeder feeder{known.history, pstrdup(known.source.data())};
    // A restore of the data alone brings the settings with no invalidation, so their absence is not cached.
    if (!OidIsValid(feeder.history))
        recent[id % recent.size()] = {};
    return feeder;
}

void keep_in_use(const History &history, Work work) {
    struct Use {
        Oid table;
        const Use *outer;
    };
    // A load reads the history as it was at one moment, so it would not see what another wrote in its midst.
    static const Use *innermost = nullptr;
    for (const Use *use = innermost; use != nullptr; use = use->outer)
        if (use->table == history.table)
            ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                    errmsg("cannot load into history %s while a load into it is running", history.name),
                    errhint("Neither a trigger on a history nor a load's query may feed that history."));

    // PostgreSQL refuses to alter, truncate or drop a table that is open.
    Relation versions = table_open(history.table, NoLock);
    Relation memos = table_open(history.memo_table, NoLock);
    const Use self{history.table, innermost};
    innermost = &self;
    run_then(work, [&] { innermost = self.outer; });
    table_close(memos, NoLock);
    table_close(versions, NoLock);
}

} // namespace hevo
