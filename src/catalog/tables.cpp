#include "catalog/tables.h"

namespace hevo {

Oid private_table(const char *name) {
    return get_relname_relid(name, get_namespace_oid("hevo_internal", false));
}

void PrivateRow::insert_into(Oid table) const {
    Relation relation = table_open(table, RowExclusiveLock);
    std::array<Datum, kWidest> values = values_;
    std::array<bool, kWidest> nulls{};
    std::transform(present_.begin(), present_.end(), nulls.begin(), [](bool present) { return !present; });
    HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation), values.data(), nulls.data());
    CatalogTupleInsert(relation, tuple);
    heap_freetuple(tuple);
    table_close(relation, NoLock);
}

PrivateScan::PrivateScan(const char *table, std::initializer_list<Condition> conditions, const char *index)
    : table_(table_open(private_table(table), AccessShareLock)) {
    std::array<ScanKeyData, 2> keys{};
    int count = 0;
    for (const Condition &condition : conditions)
        ScanKeyInit(&keys[count++], static_cast<AttrNumber>(condition.column + 1), condition.strategy,
                    condition.comparison, condition.value);
    const Oid index_oid = index != nullptr ? private_table(index) : compat::primary_key_index(table_);
    scan_ = systable_beginscan(table_, index_oid, true, nullptr, count, keys.data());
}

const PrivateRow *PrivateScan::next() {
    CHECK_FOR_INTERRUPTS();
    current_ = systable_getnext(scan_);
    if (current_ == nullptr)
        return nullptr;
    heap_deform_tuple(current_, RelationGetDescr(table_), row_.values_.data(), row_.present_.data());
    for (bool &present : row_.present_)
        present = !present;
    return &row_;
}

void PrivateScan::remove_current() {
    LockRelation(table_, RowExclusiveLock);
    CatalogTupleDelete(table_, &current_->t_self);
}

void PrivateScan::close() {
    systable_endscan(scan_);
    table_close(table_, AccessShareLock);
}

} // namespace hevo
