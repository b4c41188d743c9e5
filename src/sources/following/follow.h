// What this database stores about a follow and its tables: the tables hevo_internal.follows and
// followed_tables, and the functions in extension/definitions/74 to 77.
#pragma once

#include "pg/json.h"
#include "sources/following/source_catalog.h"
#include "sources/rows/source.h"

#include "core/event.h"

namespace hevo {

// Runs the work, and commits it so that it outlasts a crash. Between two of these no snapshot and no lock is held. The
// caller has connected to SPI as a procedure that may commit.
void in_transaction(Work work);

// Where a change stands among all those of a follow.
struct ChangeStamp {
    Time time;
    int64 sequence; // it may use the next one too
    uint64 transaction;
};

struct FollowedColumn {
    const char *name;
    Oid type; // in the source
    int32 typmod;
    Names former_names;
    bool is_published;
    Oid local_type; // with the same text form
    int32 local_typmod;
    int place; // its Column::number in the history, or -1

    // A column is unfilled while the history may have wrong values in it that only a copy can tell: see
    // extension/definitions/75_follow_filling.sql.
    bool is_unfilled;
    bool awaits_first_change;
    TransactionId altered_by;                // if valid, the changes of earlier transactions do not show it
    int former_place;                        // of its values from before its present type, or -1
    std::optional<ChangeStamp> first_change; // once it has come, until it is stored

    bool was_named(const char *other) const;
};

struct FollowedTable {
    Oid relation;
    const char *name; // in the source, qualified and quoted
    Oid history;
    bool is_streamed;        // its changes are loaded
    bool is_leaving;         // it is no longer published as it was described
    bool is_replaced;        // another table waits for its history
    const char *copy_reason; // nullptr unless it must be copied
    Json problem;            // null unless it stops the sync
    Span<FollowedColumn> columns;
    bool keeps_order; // changes not yet loaded have the first of these columns, in this order
    Span<Names> keys; // the best first
    bool has_deferrable_key;
    Span<Oid> parts;         // it and its partitions
    Span<Oid> earlier_parts; // also those that changes not yet loaded may name
    Span<Oid> leaves;        // the parts that hold rows
    Names rows_from;         // what follows FROM in a query for each part of its published rows

    // A migration that the history takes only once the stream has come to it.
    bool awaits_types;
    const char *next_name; // the name that it has now, if it waits for another's history or is_replaced

    bool awaits_migration() const { return awaits_types || (next_name != nullptr && !is_replaced); }
    bool is_due_for_copy() const { return copy_reason != nullptr && problem.is_null() && !is_leaving; }
    [[noreturn]] void raise_problem() const;
};

// A table that is no longer published, and whose history goes to no other.
struct DepartingTable {
    Oid relation; // invalid if the source is now another database
    const char *name;
    Oid history;
};

// How far a follow has come. It is stored in the transaction that loads the changes before it.
struct Checkpoint {
    XLogRecPtr position = InvalidXLogRecPtr; // all that committed before it is loaded
    Time earliest = kDawn;                   // no later change gets a time before this
    int64 sequence = 0;                      // of the last change
    Time source_time = kDawn;
};

// Each method but lock() and unlock() runs inside in_transaction().
class Follow {
public:
    // Takes a lock that outlasts commits, until unlock() or an error. Raises an error if another session has it.
    static Follow lock(const char *name);
    void unlock() const;

    // Forgets the position, so that a slot of this name is due.
    void start_over(const char *new_slot, const char *new_origin);
    // Makes and alters histories to match the catalog. Only the `ready` tables take a migration that can be awaited.
    // Returns the histories that have lost their tables to others.
    Span<Oid> reconcile(const SourceCatalog &catalog, bool recopy, Span<const Oid> ready) const;
    Span<FollowedTable> read_tables() const;
    // These two come once the changes from before that catalog are loaded.
    Span<DepartingTable> departing_tables() const;
    void settle() const;

    void store_checkpoint() const;
    void store_first_change(const FollowedTable &table, FollowedColumn &column) const;
    void ask_for_copy(FollowedTable &table, const char *reason) const;
    // Passes each batch of events that fills the table's unfilled columns in: before its copy, and after that load.
    void read_fillings(const FollowedTable &table, std::optional<LoadId> copy, Callback<Source &> load) const;
    void note_copied(FollowedTable &table, LoadId copy) const;
    void note_unpublished(Oid history) const;

    // These two are for one table or, with nullptr, for all. A gap gives up the changes that are not yet loaded.
    void note_stopped(const FollowedTable *table, const ErrorData &error) const;
    void leave_gap(const FollowedTable *table, const char *reason) const;

    void remove() const;

    const char *id;
    const char *name;
    const char *server;
    const char *publication;
    const char *slot;   // nullptr before the first sync
    const char *origin; // SourceCatalog::origin; nullptr before the first sync
    Checkpoint checkpoint;
    int64 timeline; // of the source at the checkpoint, or 0 if that is not known
    Time last_look; // the source's time when its catalog last had no news; not stored
};

// What was done to a history before the load that this transaction has made, if that takes a copy. Otherwise nullptr.
const char *find_local_damage(Oid history);

} // namespace hevo
