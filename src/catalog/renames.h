// The columns of a tracked table that its history knows by other names, since one of the two was renamed.
#pragma once

#include "catalog/history.h"

namespace hevo {

class Renames {
public:
    // The caller has the history locked.
    Renames(const History &history, Oid live);

    // As recorded, even if the history no longer has such a column.
    const char *recorded_name(const char *live_name) const;
    // The name that a load goes by.
    const char *name_in_history(const char *live_name) const;
    // Whether another of the table's columns has been given this name.
    bool is_taken(const char *name) const;

    void set(const char *live_name, const char *name);
    void forget(const char *live_name) { set(live_name, live_name); }
    // Stores what still applies to a table with these columns, and gives a new name to each whose own is taken.
    // Returns those.
    Names save(Names live_names);

private:
    struct Rename {
        const char *live_name;
        const char *name;
    };

    const History &history_;
    Oid live_;
    Vector<Rename> renames_;
};

// A tracked table's column names as a load goes by them; nullptr for one that is dropped.
Names names_in_history(const History &history, Oid live, TupleDesc layout);
Names names_in_history(const History &history, Oid live, Names live_names);

// The column that a load feeds from one of those, or nullptr.
const Column *column_fed_by(const History &history, Names names_in_history, int position);

// By attribute number; nullptr for a dropped column. Takes no lock: DDL on a history must not wait for the table's
// writers, who may be waiting for the history.
Names present_column_names(Oid table);

// The name with a number after it, such that neither the history nor `others` has it.
const char *unused_name(const History &history, Names others, const char *name);

} // namespace hevo
