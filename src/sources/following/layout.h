// The columns of a table as the source sends them, and which of the followed columns each one is.
//
// The log names columns as they were when a change was made, and the catalog as they are now. It has no column numbers,
// so after a migration they are told by their order, or by the names that they are known to have had.
#pragma once

#include "sources/following/follow.h"

namespace hevo {

struct SentColumn {
    const char *name;
    Oid type; // in the source
    int32 typmod;
    bool identifies_row;            // an update or a delete tells its old value
    const FollowedColumn *followed; // nullptr for one that the catalog never showed

    // Whether it is from before or after the type that the history has taken.
    bool has_other_type() const {
        return followed != nullptr && (type != followed->type || typmod != followed->typmod);
    }
};

struct Layout {
    enum class Match {
        Exact,   // the columns and the key are those of the catalog
        Earlier, // they are those of an earlier time
        Guessed, // only a copy can make sure of the values
    };

    Span<SentColumn> columns;
    const char *schema = nullptr;
    const char *name = nullptr;      // qualified and quoted
    bool has_whole_old_rows = false; // under REPLICA IDENTITY FULL
    Match match = Match::Exact;
    bool is_used = false; // by a change

    // As a copy has them.
    static Layout of_catalog(const FollowedTable &table);
    // From the rest of pgoutput's Relation message, after its OID.
    static Layout read(StringInfo message);
    // Only the columns of the table itself, not those of a partition, are in the catalog's order.
    void match_with(const FollowedTable &table, bool is_partition);
};

} // namespace hevo
