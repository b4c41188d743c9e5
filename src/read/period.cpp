#include "read/period.h"

#include "catalog/names.h"

namespace hevo {
namespace {

AttrNumber find_column(TupleDesc row, Meta column) {
    const char *name = kMetaNames[column];
    const bool is_time = column == kValidFrom || column == kValidTo;
    AttrNumber found = InvalidAttrNumber;
    for (int i = 0; i < row->natts; i++) {
        const FormData_pg_attribute *attribute = TupleDescAttr(row, i);
        if (attribute->attisdropped || strcmp(NameStr(attribute->attname), name) != 0)
            continue;
        if (found != InvalidAttrNumber)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN), errmsg("the row has two columns named \"%s\"", name),
                    errhint("Pass the row of one history, not that of a join of two."));
        const Oid type = getBaseType(attribute->atttypid);
        if (is_time ? type != TIMESTAMPTZOID && type != TIMESTAMPOID : type != BOOLOID)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" of the row has type %s", name, format_type_be(attribute->atttypid)),
                    errhint("Give it type %s, as in a history.", is_time ? "timestamptz or timestamp" : "boolean"));
        found = static_cast<AttrNumber>(i + 1);
    }
    if (found == InvalidAttrNumber && column != kIsActive)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("the row has no column \"%s\"", name),
                errhint("Pass the row of a history, or of a query that keeps its %s, %s and %s.",
                        kMetaNames[kValidFrom], kMetaNames[kValidTo], kMetaNames[kMarkedDeleted]));
    return found;
}

} // namespace

Datum Period::as_range() const {
    RangeBound lower{TimestampTzGetDatum(start), false, true, true};
    RangeBound upper{TimestampTzGetDatum(end), end == kNever, false, false};
    return compat::make_range(TSTZRANGEOID, &lower, &upper, !ends_after(start));
}

PeriodColumns PeriodColumns::of(TupleDesc row) {
    return {find_column(row, kValidFrom), find_column(row, kValidTo), find_column(row, kMarkedDeleted),
            find_column(row, kIsActive)};
}

std::optional<Period> PeriodColumns::read(HeapTupleHeader row) const {
    const auto get = [&](AttrNumber column) {
        NullableDatum field{};
        field.value = GetAttributeByNum(row, column, &field.isnull);
        return field;
    };
    return Period::of(get(valid_from), get(valid_to), get(marked_deleted));
}

} // namespace hevo
