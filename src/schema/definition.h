// What the catalogs say of a table, now or at an earlier point of this transaction.
//
// A migration is understood by comparing the two by attribute number, and never by reading its statements. The earlier
// rows are still there, as MVCC keeps all that a running transaction has replaced.
#pragma once

#include "catalog/history.h"

namespace hevo {

// Sees all that others have committed, and of this transaction only what came before the command. It is registered.
Snapshot snapshot_before(CommandId command);

struct Attribute {
    const char *name = nullptr; // nullptr if it is dropped
    ColumnType type;
    bool is_not_null = false;
    bool has_missing_value = false; // the rows that it was added to show a default that they do not store
    Oid generation = InvalidOid;    // for a generated column, the row of pg_attrdef, which a new expression replaces
};

// These take no lock. With no snapshot they read the present.
struct Definition {
    Oid table;
    const char *name;
    Oid schema;
    Oid owner;
    Oid storage; // a rewrite changes it
    char kind;
    char persistence;

    static std::optional<Definition> of(Oid table, Snapshot snapshot = nullptr);
};

using Attributes = Span<const Attribute>; // by attribute number, from 1 at place 0

Attributes attributes_of(Oid table, Snapshot snapshot = nullptr);
Names names_of(Attributes attributes);

} // namespace hevo
