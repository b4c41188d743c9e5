// The private tables of extension/install/ and extension/unreleased/.
//
// They are read and written as system catalogs are: with no SQL, so no role is ever raised, and as of the latest
// commit. Callers check the user's rights on the history first. Columns are found by name, so a table can gain some.
#pragma once

#include "pg/memory.h"

namespace hevo {

Oid private_table(const char *name);    // InvalidOid if there is none
Oid private_function(const char *name); // one that has no arguments, or InvalidOid

class PrivateRow {
public:
    // A row of NULLs, for insert().
    explicit PrivateRow(const char *table);
    // Ends the use of the row.
    void insert();

    void set(const char *column, Datum value);
    void set_text(const char *column, const char *value) {
        if (value != nullptr)
            set(column, CStringGetTextDatum(value));
    }
    void set_int64(const char *column, std::optional<int64> value) {
        if (value)
            set(column, Int64GetDatum(*value));
    }

    void set_unless_zero(const char *column, int64 value) {
        if (value != 0)
            set(column, Int64GetDatum(value));
    }

    std::optional<Datum> find(const char *column) const; // empty for NULL
    Datum get(const char *column) const;                 // raises an error for NULL
    bool flag(const char *column) const { return DatumGetBool(get(column)); }
    const char *string(const char *column) const {
        const std::optional<Datum> value = find(column);
        return value ? TextDatumGetCString(*value) : nullptr;
    }
    std::optional<int64> int64_or_none(const char *column) const {
        const std::optional<Datum> value = find(column);
        return value ? std::optional(DatumGetInt64(*value)) : std::nullopt;
    }

private:
    friend class PrivateScan;
    PrivateRow(const char *table, LOCKMODE mode);
    int position_of(const char *column) const;

    Relation table_;
    Span<Datum> values_;
    Span<bool> nulls_;
};

class PrivateScan {
public:
    struct Condition {
        const char *column;
        RegProcedure comparison;
        Datum value;
        StrategyNumber strategy = BTEqualStrategyNumber;
    };

    // In the order of the index: the primary key, unless one is named.
    PrivateScan(const char *table, std::initializer_list<Condition> conditions, const char *index = nullptr,
                Snapshot snapshot = nullptr);

    const PrivateRow *next(ScanDirection direction = ForwardScanDirection); // valid until the next call
    HeapTuple current() const { return current_; }
    void update_current(const char *column, Datum value);
    void remove_current();
    void remove_all(); // of the rows still to come, and closes the scan
    void close();

private:
    PrivateRow row_;
    Relation index_;
    SysScanDesc scan_;
    HeapTuple current_ = nullptr;
};

// The module's files can be replaced before ALTER EXTENSION UPDATE has run, and a connection can outlive both.
// Raises an error unless the database has the version of the extension that this module was built as.
void check_catalog_version();

} // namespace hevo
