// What the source's catalog says of a publication and its tables.
#pragma once

#include "sources/following/connection.h"

namespace hevo {

// The source's log and clock. Every transaction that had committed at that time lies before the position.
struct SourceMoment {
    XLogRecPtr position = InvalidXLogRecPtr;
    TimestampTz time = 0;
};

struct SourceCatalog {
    struct Table {
        Oid relation;
        const char *description; // JSON
    };

    const char *origin = nullptr; // differs for another cluster, database or publication, whatever their names
    bool is_this_database = false;
    Span<Table> tables;

    // The snapshot that it was read with.
    uint64 first_unseen = 0;
    Span<uint64> running;

    // As pg_current_xact_id() gives it. The log has only the low half.
    uint64 full_id(TransactionId transaction) const;
    // Whether it shows the DDL of this committed transaction, and so of all that it waited for.
    bool has_seen(uint64 transaction) const;
    const char *description_of(Oid relation) const; // empty if there is no such table
    bool equals(const SourceCatalog &other) const;
    const char *as_json() const;
};

// Raises an error if the source cannot be followed.
void check_source(Connection &source);

// Raises an error if the publication cannot be followed.
SourceCatalog read_source_catalog(Connection &source, const char *publication);
SourceMoment read_source_moment(Connection &source);
TimestampTz read_source_clock(Connection &source);
// Goes by the name only where the OID is invalid.
bool has_table(Connection &source, Oid relation, const char *name);

} // namespace hevo
