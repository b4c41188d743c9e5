// Which changes of type keep every value.
#pragma once

#include "catalog/history.h"

namespace hevo {

inline bool is_same_type(const ColumnType &left, const ColumnType &right) {
    return left.oid == right.oid && left.typmod == right.typmod && left.collation == right.collation;
}

ColumnType without_domains(ColumnType type);

// Whether every value of `narrow` is one of `wide`. Neither is a domain. Collations do not count.
bool holds_all_of(const ColumnType &wide, const ColumnType &narrow);

// Whether values that are widened so still print as they did, and so keep their ids.
bool prints_alike(const ColumnType &wide, const ColumnType &narrow);

} // namespace hevo
