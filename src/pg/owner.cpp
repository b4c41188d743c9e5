#include "pg/owner.h"

namespace hevo {

Oid owner_of(Oid table) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(row))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", table));
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relowner;
    ReleaseSysCache(row);
    return owner;
}

void run_as(Oid role, Oid table, Work work) {
    Oid caller;
    int restrictions;
    GetUserIdAndSecContext(&caller, &restrictions);
    if (role == caller) {
        work();
        return;
    }

    // An abort restores both. The table's schema is on the path for the sake of the owner's own triggers.
    const char *path =
        psprintf("pg_catalog, %s, pg_temp", quote_identifier(get_namespace_name(get_rel_namespace(table))));
    SetUserIdAndSecContext(role, restrictions | SECURITY_LOCAL_USERID_CHANGE);
    const int level = NewGUCNestLevel();
    set_config_option("search_path", path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    work();
    AtEOXact_GUC(true, level);
    SetUserIdAndSecContext(caller, restrictions);
}

} // namespace hevo
