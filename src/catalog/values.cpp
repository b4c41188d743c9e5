#include "catalog/values.h"

#include "pg/json.h"

namespace hevo {
namespace {

// A sort may compare the same values again and again, so their expanded copies must not pile up.
template <typename Compare>
int compare_expanded(Value left, Value right, varlena *(*expand)(varlena *), Compare compare) {
    varlena *one = expand(reinterpret_cast<varlena *>(left));
    varlena *other = expand(reinterpret_cast<varlena *>(right));
    const int order = compare(PointerGetDatum(one), PointerGetDatum(other));
    if (PointerGetDatum(one) != left)
        pfree(one);
    if (PointerGetDatum(other) != right)
        pfree(other);
    return order;
}

// The bytes of a value that is passed by reference, with no header or compression.
std::string_view stored_bytes(const Column &column, Datum value) {
    if (column.length == -1)
        return view_of(value);
    return {DatumGetPointer(value), datumGetSize(value, false, column.length)};
}

// Values of other types can print alike and still differ in padding, headers or the bits of a NaN.
bool prints_as_stored(Oid type) {
    return is_plain_text(type) || type == JSONBOID || type == UUIDOID || type == BPCHAROID || type == BYTEAOID ||
           type == JSONOID;
}

int compare_printed(Oid type, Datum left, Datum right) {
    MemoryContext scratch = new_context("hevo printed values");
    const int order = in_context(scratch, [&] { return printed(left, type).compare(printed(right, type)); });
    MemoryContextDelete(scratch);
    return order;
}

// All NaNs print alike.
uint64 significant_bits(const Column &column, Datum value) {
    if (column.base_type == FLOAT8OID && std::isnan(DatumGetFloat8(value)))
        value = Float8GetDatum(get_float8_nan());
    if (column.base_type == FLOAT4OID && std::isnan(DatumGetFloat4(value)))
        value = Float4GetDatum(get_float4_nan());
    // The bits beyond a short value's own depend on where it came from.
    return value << BITS_PER_BYTE * (sizeof(Datum) - column.length);
}

// A total order, in which values are equal if a dump would print them alike.
int compare_as_dumped(const Column &column, Datum left, Datum right) {
    if (column.by_value) {
        const uint64 one = significant_bits(column, left);
        const uint64 other = significant_bits(column, right);
        return static_cast<int>(one > other) - static_cast<int>(one < other);
    }
    const auto compare = [&](Datum one, Datum other) {
        const int order = stored_bytes(column, one).compare(stored_bytes(column, other));
        return order == 0 || prints_as_stored(column.base_type) ? order : compare_printed(column.base_type, one, other);
    };
    return column.length == -1 ? compare_expanded(left, right, pg_detoast_datum_packed, compare) : compare(left, right);
}

bool same_key_value(const History &history, const IdentityColumn &identity, Datum left, Datum right) {
    const Column &column = history.columns[identity.column];
    if (identity.equal_as_bytes && !column.by_value)
        return stored_bytes(column, left) == stored_bytes(column, right);
    return DatumGetBool(FunctionCall2Coll(&identity.operations->eq_opr_finfo, column.type.collation, left, right));
}

uint64 key_value_hash(const History &history, const IdentityColumn &identity, Datum value, uint64 seed) {
    const Column &column = history.columns[identity.column];
    if (identity.equal_as_bytes && !column.by_value) {
        const std::string_view bytes = stored_bytes(column, value);
        return hash_bytes_extended(reinterpret_cast<const unsigned char *>(bytes.data()),
                                   static_cast<int>(bytes.size()), seed);
    }
    FmgrInfo *function = &identity.operations->hash_extended_proc_finfo;
    return OidIsValid(function->fn_oid)
               ? DatumGetUInt64(FunctionCall2Coll(function, column.type.collation, value, UInt64GetDatum(seed)))
               : seed;
}

int compare_values_of(const Column &column, Value left, Value right) {
    if (column.base_type == NUMERICOID)
        return DatumGetInt32(DirectFunctionCall2(numeric_cmp, left, right));
    return compare_as_dumped(column, left, right);
}

} // namespace

Column column_of_type(Oid type) {
    Column column;
    column.base_type = getBaseType(type);
    get_typlenbyval(type, &column.length, &column.by_value);
    return column;
}

bool same_cell(const Column &column, const Cell &left, const Cell &right) {
    return left.state == right.state && (!left.is_set() || compare_values_of(column, left.value, right.value) == 0);
}

int HistorySchema::compare_values(int column, Value left, Value right) const {
    CHECK_FOR_INTERRUPTS();
    return compare_values_of(history_.columns[column], left, right);
}

bool HistorySchema::same_spelling(const Cell *left, const Cell *right) const {
    return std::all_of(history_.identity.begin(), history_.identity.end(), [&](const IdentityColumn &identity) {
        const int column = identity.column;
        return identity.equal_as_bytes ||
               compare_as_dumped(history_.columns[column], left[column].value, right[column].value) == 0;
    });
}

int HistorySchema::compare_annotations(Value left, Value right) const {
    return compare_expanded(left, right, pg_detoast_datum, [](Datum one, Datum other) {
        return compareJsonbContainers(&DatumGetJsonbP(one)->root, &DatumGetJsonbP(other)->root);
    });
}

// An update's annotation maps first names to JSON: a jsonb column's own value, or any other's canonical text.
std::optional<bool> HistorySchema::replaced(Value annotation, int column, const Cell &cell) const {
    const Column &definition = history_.columns[column];
    const Json previous = Json::of(annotation);
    if (!previous.has(definition.first_name))
        return {};
    const Json value = previous[definition.first_name];
    if (!cell.is_set())
        return value.is_null();
    if (definition.base_type == JSONBOID)
        return value.is_part_of(Json::of(cell.value));
    return value.is_string() && value.text() == canonical_text(cell.value, definition.base_type);
}

bool same_identity(const History &history, const Cell *left, const Cell *right) {
    return std::all_of(history.identity.begin(), history.identity.end(), [&](const IdentityColumn &identity) {
        return same_key_value(history, identity, left[identity.column].value, right[identity.column].value);
    });
}

uint64 identity_hash(const History &history, const Cell *cells) {
    uint64 hash = history.table;
    for (const IdentityColumn &identity : history.identity)
        hash = key_value_hash(history, identity, cells[identity.column].value, hash);
    return hash;
}

bool has_hashable_identity(const History &history) {
    return std::all_of(history.identity.begin(), history.identity.end(), [](const IdentityColumn &identity) {
        return OidIsValid(identity.operations->hash_extended_proc_finfo.fn_oid);
    });
}

void copy_contents(const History &history, Event &event) {
    event.subsequence = copy_of_bytes(event.subsequence);
    if (event.cells == nullptr)
        return;
    const Span<Cell> cells = make_array<Cell>(history.columns.size());
    for (int i = 0; i < cells.size(); i++) {
        cells[i] = event.cells[i];
        if (cells[i].is_set())
            cells[i].value = datumCopy(cells[i].value, history.columns[i].by_value, history.columns[i].length);
    }
    event.cells = cells.begin();
    if (event.annotation != 0)
        event.annotation = datumCopy(event.annotation, false, -1);
}

const char *spelled_identity(const History &history, const Cell *cells) {
    StringInfoData names;
    StringInfoData values;
    initStringInfo(&names);
    initStringInfo(&values);
    for (const IdentityColumn &identity : history.identity) {
        const Column &column = history.columns[identity.column];
        const char *separator = names.len == 0 ? "" : ", ";
        appendStringInfo(&names, "%s%s", separator, column.name);
        appendStringInfo(&values, "%s%s", separator, abridged(printed(cells[identity.column].value, column.base_type)));
    }
    return psprintf("(%s)=(%s)", names.data, values.data);
}

} // namespace hevo
