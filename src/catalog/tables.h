// The private tables of sql/install/10_catalog.sql.
//
// They are read and written as system catalogs are: with no SQL, so no role is ever raised, and as of the latest
// commit. Callers check the user's rights on the history first.
#pragma once

#include "pg/memory.h"

namespace hevo {

// Positions of columns, from 0.
// clang-format off
namespace settings_table {
enum { kId, kHistory, kKey, kUntracked, kExclude, kLocalColumns, kTimeColumn, kOpColumn, kSequenceColumn, kPartial,
       kEvolve, kSource, kIdStrategy, kLongKey, kColumnNames, kFirstNames, kDeclaredColumns, kSealedBefore, kSalt,
       kHasErasures };
}
namespace loads_table {
enum { kHistory, kLoadId, kKind, kLabel, kRole, kStartedAt, kSource, kFormat, kSnapshotAt, kUnloaded, kStaged,
       kSkipped, kRejected, kDuplicates, kVersionsAdded, kVersionsChanged, kVersionsRemoved, kDeleted, kColumnsAdded,
       kColumnsMissing, kElapsed, kOldest, kColumnsKnown, kPartial, kGaveIds, kOmitsUnchanged };
}
namespace rejects_table {
enum { kHistory, kLoadId, kRowNumber, kReason, kRow, kDigest };
}
namespace markers_table {
enum { kHistory, kAt, kLoadId, kPlace, kSequence, kIsSnapshot };
}
namespace erasures_table {
enum { kHistory, kDigest, kUntil };
}
// clang-format on

Oid private_table(const char *name); // InvalidOid if there is none

class PrivateRow {
public:
    void set(int column, Datum value) {
        values_[column] = value;
        present_[column] = true;
    }
    void set_text(int column, const char *value) {
        if (value != nullptr)
            set(column, CStringGetTextDatum(value));
    }
    void set_int64(int column, std::optional<int64> value) {
        if (value)
            set(column, Int64GetDatum(*value));
    }

    Datum get(int column) const { return values_[column]; }
    bool flag(int column) const { return DatumGetBool(values_[column]); }
    const char *string(int column) const { return present_[column] ? TextDatumGetCString(values_[column]) : nullptr; }
    std::optional<int64> int64_or_none(int column) const {
        return present_[column] ? std::optional(DatumGetInt64(values_[column])) : std::nullopt;
    }

    void insert_into(Oid table) const;

private:
    friend class PrivateScan;
    static constexpr int kWidest = 32;
    std::array<Datum, kWidest> values_{};
    std::array<bool, kWidest> present_{};
};

class PrivateScan {
public:
    struct Condition {
        int column;
        RegProcedure comparison;
        Datum value;
        StrategyNumber strategy = BTEqualStrategyNumber;
    };

    // In the order of the index: the primary key, unless one is named.
    PrivateScan(const char *table, std::initializer_list<Condition> conditions, const char *index = nullptr);

    const PrivateRow *next(); // valid until the next call
    void remove_current();
    void close();

private:
    Relation table_;
    SysScanDesc scan_;
    HeapTuple current_ = nullptr;
    PrivateRow row_;
};

} // namespace hevo
