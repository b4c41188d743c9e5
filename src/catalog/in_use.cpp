#include "catalog/in_use.h"

namespace hevo {

void keep_in_use(const History &history, Work work) {
    struct Use {
        Oid table;
        const Use *outer;
    };
    // A load reads the history as it was at one moment, so it would not see what another wrote in its midst.
    static const Use *innermost = nullptr;
    for (const Use *use = innermost; use != nullptr; use = use->outer)
        if (use->table == history.table)
            ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                    errmsg("cannot load into history %s while a load into it is running", history.name),
                    errhint("Neither a trigger on a history nor a load's query may feed that history."));

    // PostgreSQL refuses to alter, truncate or drop a table that is open.
    Relation versions = table_open(history.table, NoLock);
    Relation memos = table_open(history.memo_table, NoLock);
    const Use self{history.table, innermost};
    innermost = &self;
    run_then(work, [&] { innermost = self.outer; });
    table_close(memos, NoLock);
    table_close(versions, NoLock);
}

} // namespace hevo
