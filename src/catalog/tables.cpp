#include "catalog/tables.h"

#include "catalog/cache.h"
#include "pg/text.h"

extern "C" {
#include "catalog/pg_extension.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

[[noreturn]] void refuse_catalog(const char *detail) {
    check_catalog_version();
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("a private table of hevo_history was altered"), errdetail_internal("%s", detail),
            errhint("Undo that change, or restore the database from a dump."));
}

Oid existing(const char *name) {
    const Oid relation = private_table(name);
    if (!OidIsValid(relation))
        refuse_catalog(psprintf("Relation \"%s\" is missing.", name));
    return relation;
}

} // namespace

Oid private_table(const char *name) {
    return get_relname_relid(name, get_namespace_oid("hevo_internal", false));
}

Oid private_function(const char *name) {
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(buildoidvector(nullptr, 0)),
                           ObjectIdGetDatum(get_namespace_oid("hevo_internal", false)));
}

PrivateRow::PrivateRow(const char *table) : PrivateRow(table, RowExclusiveLock) {}

PrivateRow::PrivateRow(const char *table, LOCKMODE mode)
    : table_(table_open(existing(table), mode)), values_(make_array<Datum>(RelationGetNumberOfAttributes(table_))),
      nulls_(make_array<bool>(values_.size(), true)) {}

int PrivateRow::position_of(const char *column) const {
    for (int i = 0; i < values_.size(); i++)
        if (same_name(NameStr(TupleDescAttr(RelationGetDescr(table_), i)->attname), column))
            return i;
    refuse_catalog(psprintf("Table \"%s\" lacks column \"%s\".", RelationGetRelationName(table_), column));
}

void PrivateRow::set(const char *column, Datum value) {
    const int position = position_of(column);
    values_[position] = value;
    nulls_[position] = false;
}

std::optional<Datum> PrivateRow::find(const char *column) const {
    const int position = position_of(column);
    return nulls_[position] ? std::nullopt : std::optional(values_[position]);
}

Datum PrivateRow::get(const char *column) const {
    const std::optional<Datum> value = find(column);
    if (!value)
        refuse_catalog(psprintf("Column \"%s\" of table \"%s\" is null.", column, RelationGetRelationName(table_)));
    return *value;
}

void PrivateRow::insert() {
    HeapTuple tuple = heap_form_tuple(RelationGetDescr(table_), values_.begin(), nulls_.begin());
    CatalogTupleInsert(table_, tuple);
    heap_freetuple(tuple);
    table_close(table_, NoLock);
}

PrivateScan::PrivateScan(const char *table, std::initializer_list<Condition> conditions, const char *index,
                         Snapshot snapshot)
    : row_(table, AccessShareLock),
      index_(index_open(index != nullptr ? existing(index) : compat::primary_key_index(row_.table_), AccessShareLock)) {
    std::array<ScanKeyData, 3> keys{};
    int count = 0;
    for (const Condition &condition : conditions)
        ScanKeyInit(&keys[count++], static_cast<AttrNumber>(row_.position_of(condition.column) + 1), condition.strategy,
                    condition.comparison, condition.value);
    scan_ = systable_beginscan_ordered(row_.table_, index_, snapshot, count, keys.data());
}

const PrivateRow *PrivateScan::next(ScanDirection direction) {
    CHECK_FOR_INTERRUPTS();
    current_ = systable_getnext_ordered(scan_, direction);
    if (current_ == nullptr)
        return nullptr;
    heap_deform_tuple(current_, RelationGetDescr(row_.table_), row_.values_.begin(), row_.nulls_.begin());
    return &row_;
}

void PrivateScan::update_current(const char *column, Datum value) {
    LockRelation(row_.table_, RowExclusiveLock);
    row_.set(column, value);
    CatalogTupleUpdate(row_.table_, &current_->t_self,
                       heap_form_tuple(RelationGetDescr(row_.table_), row_.values_.begin(), row_.nulls_.begin()));
}

void PrivateScan::remove_current() {
    LockRelation(row_.table_, RowExclusiveLock);
    CatalogTupleDelete(row_.table_, &current_->t_self);
}

void PrivateScan::remove_all() {
    while (next() != nullptr)
        remove_current();
    close();
}

void PrivateScan::close() {
    systable_endscan_ordered(scan_);
    index_close(index_, AccessShareLock);
    table_close(row_.table_, AccessShareLock);
}

namespace {

constexpr const char *kModuleVersion = "0.3.0";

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
