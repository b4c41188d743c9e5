// A load writes rows with no SQL statement, so it first makes sure that the tables are what it takes them for.
#pragma once

#include "catalog/history.h"

namespace hevo {

[[noreturn]] void refuse_unregistered(Relation table);
[[noreturn]] void refuse_damaged(const History &history, const char *detail);

void check_has_memo_table(const History &history);
void check_soundness(const History &history, Relation table);

// For each table that holds rows: the history or a partition of it, and the memo table.
void check_plain_storage(Relation table);

} // namespace hevo
