#include "catalog/version.h"

#include "catalog/cache.h"

extern "C" {
#include "catalog/pg_extension.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

constexpr const char *kModuleVersion = "0.2.0";

const char *installed_version() {
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    ScanKeyData name;
    ScanKeyInit(&name, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum("hevo_history"));
    SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, nullptr, 1, &name);
    const char *version = "none";
    bool is_null;
    if (HeapTuple row = systable_getnext(scan))
        version = TextDatumGetCString(
            heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(extensions), &is_null));
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return version;
}

} // namespace

void check_catalog_version() {
    static Cached<bool> checked;
    checked.get([] {
        if (const char *installed = installed_version(); strcmp(installed, kModuleVersion) != 0)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("this database has version %s of hevo_history, but the loaded module is %s", installed,
                           kModuleVersion),
                    errhint("Run ALTER EXTENSION hevo_history UPDATE as a superuser. If that has been done, "
                            "reconnect."));
        return true;
    });
}

} // namespace hevo
