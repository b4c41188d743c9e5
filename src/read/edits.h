// Puts records of tracked tables back to earlier values, for hevo.revert and hevo.restore.
//
// All tables are written by one ordinary statement, under the caller's rights and search_path. Foreign keys are checked
// at its end, so they dictate no order. Values go from the history to the table as datums, never as text. Whatever the
// statement sets off must leave the result alone: a foreign key's action that finds a row, or a trigger that moves a
// record which was written, is an error, and that takes everything back.
#pragma once

#include "catalog/coverage.h"
#include "pg/sql_text.h"
#include "read/past_table.h"

namespace hevo {

// The writes to one table.
class Edits {
public:
    // In the order in which they free and take unique values. No UPDATE can set a column that is GENERATED ALWAYS AS
    // IDENTITY, so add() turns such a one into kReplace, which deletes the row and inserts it again.
    enum Kind { kDelete, kUpdate, kReplace, kInsert, kKinds };
    static constexpr std::array kAllKinds{kDelete, kUpdate, kReplace, kInsert};

    static constexpr const char *kTriggerHint =
        "Disable the trigger for this transaction, or put the records back by hand.";

    // A column of the table that the history has the past of, and that can be assigned.
    struct Target {
        AttrNumber attribute = InvalidAttrNumber;
        const char *name = nullptr; // quoted
        const Column *column = nullptr;
        int place = -1;        // of that column in History::columns
        Oid type = InvalidOid; // the table's, with no domain
        bool is_always_identity = false;
        bool is_changed = false; // in some record that stays
    };

    // `refusal` begins each message: "cannot revert transaction 7". The records are to be as they were at `at`, and
    // with `is_guarded` only a record that still has the values found is written.
    Edits(const PastTable &table, Time at, const char *refusal, bool is_guarded);

    // `changed` has a flag for each target. The rows are of the history's type.
    void add(Kind kind, Span<const Datum> key, Span<const bool> changed, Cell found, Cell wanted);

    const PastTable &table() const { return table_; }
    const History &history() const { return *table_.history; }
    const Coverage &coverage() const { return coverage_; }
    Span<const Target> targets() const { return targets_; }
    Span<const Target> key() const { return key_; }
    int64 count(Kind kind) const { return tuplestore_tuple_count(rows_[kind]); }

    // Pieces of SQL. The rows of a kind have the columns key_1 and so on, changed, found and wanted.
    const char *rows_name(Kind kind) const;
    const char *key_list() const;
    const char *same_key(const char *table_alias, const char *edit_alias) const;
    static const char *value_in(const char *version, const Target &target);
    static const char *same_value(const char *table_alias, const char *version, const Target &target);

    // `column` may be nullptr.
    [[noreturn]] void refuse(Span<const Datum> key, const char *column, const char *cause, const char *hint) const;
    // Raises that error if the query gives a row: the key, and a column's name or NULL.
    void refuse_any(const char *query, const char *cause, const char *hint, ParamListInfo parameters = nullptr) const;

    // Writes them all, and returns the number of records. The caller is connected to SPI.
    static int64 apply(Span<Edits *> all);
    // Whether the table has a trigger of the user's.
    bool has_triggers() const;
    void close();

private:
    [[noreturn]] void refuse_spelled(Names key, const char *column, const char *cause, const char *hint) const;
    void check_can_insert(Span<const Datum> key) const;
    void register_rows() const;
    const char *new_value(const Target &target) const;
    const char *deletion(Kind kind) const;
    const char *update() const;
    const char *insertion() const;
    const char *replacement(int part) const;
    const char *with_item(Kind kind, int part) const;
    const char *guard(Kind kind) const;
    [[noreturn]] void refuse_missed(Kind kind) const;
    void check_unmoved(Oid leaf, ItemPointerData written) const;
    void fire_deferred_triggers() const;

    PastTable table_;
    Time at_;
    const char *refusal_;
    bool is_guarded_;
    Coverage coverage_;
    Vector<Target> targets_;
    Span<Target> key_;
    TupleDesc layout_;
    std::array<Tuplestorestate *, kKinds> rows_{};
};

} // namespace hevo
