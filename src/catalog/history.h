// A history as a load needs it: its settings, and where its columns are in its two tables.
#pragma once

#include "catalog/names.h"
#include "core/schema.h"
#include "pg/server.h"

namespace hevo::memo_column {

// The columns that a memo table has besides the history's data columns. 38_storage.sql creates them.
enum Name {
    kMillisecond,
    kPlace,
    kTime,
    kSequence,
    kIngestedAt,
    kLoadId,
    kOp,
    kOrigin,
    kOmitsValues,
    kBegan,
    kUnchanged,
    kAnnotation,
    // A table from 0.1.0 that is as wide as PostgreSQL allows has no room for these.
    kMovedBy,
    kLog,
    kSkew,
    kSubsequence,
    kNamesRow,
    kCount
};

struct Definition {
    const char *name;
    Oid type;
};

constexpr std::array<Definition, kCount> kDefinitions{{
    {"__hevo_memo_millisecond", TIMESTAMPTZOID},
    {"__hevo_memo_place", INT4OID},
    {"__hevo__source_modified_at", TIMESTAMPTZOID},
    {"__hevo__sequence", INT8OID},
    {"__hevo__ingested_at", TIMESTAMPTZOID},
    {"__hevo__load_id", INT8OID},
    {"__hevo_op_type", CHAROID},
    {"__hevo_memo_origin", CHAROID},
    {"__hevo_memo_echo", BOOLOID},
    {"__hevo_memo_began", BOOLOID},
    {"__hevo__unchanged", BYTEAOID},
    {"__hevo_memo_link", JSONBOID},
    {"__hevo_memo_moved_by", INT8OID},
    {"__hevo_memo_log", INT8OID},
    {"__hevo_memo_skew", INT8OID},
    {"__hevo_memo_subsequence", BYTEAOID},
    {"__hevo_memo_names_row", BOOLOID},
}};

} // namespace hevo::memo_column

namespace hevo {

// The columns of the tool that a history was adopted from, where loads keep them true: adopt's keep_columns.
struct KeptColumns {
    // In the order of settings.kept_columns.
    enum Meaning { kStart, kEnd, kActive, kUpdatedAt, kVersionId, kSynced, kTombstone, kCount };

    bool any = false;
    std::array<AttrNumber, kCount> attributes{}; // InvalidAttrNumber for one that the table lacks
    bool end_is_exclusive = false;
    std::optional<TimestampTz> open_end; // the end of an active version; empty for NULL
    // The last adopted start that has digits below the millisecond.
    TimestampTz last_fine_start = DT_NOBEGIN;
};

enum class IdStrategy { Fields, Payload, FileRow, RowNumber, MongoDb, Given, None };

struct ColumnType {
    Oid oid = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
};

struct Column {
    const char *name = nullptr;
    const char *first_name = nullptr;
    int number = -1; // its place in settings.column_names, which never changes; -1 for __hevo_id
    Role role = Role::Tracked;
    ColumnType type;
    Oid base_type = InvalidOid; // with no domain
    int16 length = 0;
    bool by_value = false;
    Cell if_absent; // NULL, or the constant default that a user gave it
    // InvalidAttrNumber for a column that hevo.versions previews and does not add.
    AttrNumber history_attribute = InvalidAttrNumber;
    AttrNumber memo_attribute = InvalidAttrNumber;

    bool can_be_toasted() const { return length == -1; }
};

// One of the columns that tell records apart.
struct IdentityColumn {
    int column = 0;
    TypeCacheEntry *operations = nullptr;
    bool equal_as_bytes = false;
};

// Who made an event, and in which transaction. Like the key, these columns are carried.
struct AuditColumns {
    int actor;
    int transaction;
};

struct NewColumn {
    const char *name;
    ColumnType type;
};

struct History {
    Oid table = InvalidOid;
    Oid memo_table = InvalidOid;
    pg_uuid_t id{};
    pg_uuid_t salt{};
    const char *name = nullptr; // qualified and quoted

    Span<Column> columns; // a row of cells follows these: the data columns, then __hevo_id
    Names column_names;
    Span<Role> roles;
    Span<int> by_first_name;
    Span<int> key;
    Span<IdentityColumn> identity; // the key, or __hevo_id; empty where every row is appended
    int id_column = -1;
    std::optional<AuditColumns> audit;
    std::array<AttrNumber, kMetaCount> meta{};
    std::array<AttrNumber, memo_column::kCount> memo_meta{};
    KeptColumns kept;

    Names ignored;         // staged columns that are not loaded
    Names excluded;        // those of them that are not kept anywhere
    Names optional;        // the columns that a batch may lack, or "*"
    int columns_known = 0; // the next Column::number
    int declared_columns = 0;
    const char *time_column = nullptr;
    const char *time_zone = nullptr; // of the time column; nullptr is UTC
    const char *op_column = nullptr;
    const char *sequence_column = nullptr;
    IdStrategy id_strategy = IdStrategy::None;
    bool long_key = false;
    bool partial = false;
    bool evolve = true;
    bool has_erasures = false;
    bool has_local_columns = false;
    bool is_derived = false;
    Time sealed_before = kDawn;
    Time pruned_at = kDawn;
    Time log_begins_at = kDawn; // loads that ended earlier may be missing from the log
    std::optional<Time> skew;   // else each feed has its own

    // A cache for read_markers(): no marker is at or after this time, while catalog_changes() stays at that count.
    mutable Time markers_end = kNever;
    mutable uint64 markers_end_as_of = 0;
    mutable class KnownMarkers *known_markers = nullptr; // what the last snapshot has read

    // In the order of Control.
    std::array<const char *, 3> own_controls() const { return {time_column, op_column, sequence_column}; }
    bool is_identified_by_id() const { return !identity.empty() && identity[0].column == id_column; }
    bool is_key_column(int column) const { return std::find(key.begin(), key.end(), column) != key.end(); }
    bool is_audit_column(int column) const { return audit && (column == audit->actor || column == audit->transaction); }
    Datum id_datum() const { return PointerGetDatum(&id); }
};

// Reads a history from the catalogs into the present context, and raises an error if a load could not serve it.
// The caller has the table locked. `previewed` columns are described as if they had been added.
History *describe_history(Relation table, Span<const NewColumn> previewed = {});

// The history whose settings have this id, or InvalidOid.
Oid find_history(const pg_uuid_t &id);

// Empty if the table is no history.
std::optional<pg_uuid_t> find_history_id(Oid table);

// Whether hevo.derive made the table. Such a history has no events, so the second refuses it.
bool is_derived(Oid table);
void check_not_derived(Oid table);

// InvalidOid if the table is no history, or has lost its memo table.
Oid find_memo_table(Oid table);

// For a history that cannot be described in the midst of DDL: its id, and a column's Column::number or -1.
std::pair<pg_uuid_t, int> find_column_number(Oid table, const char *name);

// DDL is mirrored by SQL, which above READ COMMITTED reads the catalogs as they were when the transaction began.
// Raises a serialization failure if the table is a history that was made or changed since.
void check_settings_are_visible(Oid table);

} // namespace hevo
