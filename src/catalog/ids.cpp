#include "catalog/ids.h"

#include "pg/json.h"
#include "pg/sha256.h"

namespace hevo {
namespace {

std::string_view as_utf8(std::string_view text) {
    if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
        return text;
    const char *converted = pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);
    return converted == text.data() ? text : converted;
}

const char *tagged(const char *tag, std::string_view value) {
    return psprintf("%s%.*s", tag, static_cast<int>(value.size()), value.data());
}

[[noreturn]] void refuse_mongodb_id() {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"_id\" is not a MongoDB id that can be hashed"),
        errhint("Stage it as an integer, a bigint, text, or an ObjectId in JSON: {\"$oid\": \"<24 hex digits>\"}."));
}

const char *mongodb_name(const Json &id) {
    if (const std::string_view hex = id["$oid"].text(); !hex.empty()) {
        if (hex.size() != 24 || hex.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos)
            refuse_mongodb_id();
        return tagged("ObjectId", lower_case(hex));
    }
    if (id["$numberLong"].is_string())
        return tagged("Long-", id["$numberLong"].text());
    if (id["$numberInt"].is_string())
        return tagged("Integer-", id["$numberInt"].text());
    if (id.is_string())
        return tagged("String-", id.text());
    if (const std::optional<int64> number = id.integer())
        return tagged(*number == static_cast<int32>(*number) ? "Integer-" : "Long-",
                      canonical_text(id.number(), NUMERICOID));
    refuse_mongodb_id();
}

const char *mongodb_name(Datum id, Oid type) {
    const std::string_view text = canonical_text(id, type);
    if (type == INT2OID || type == INT4OID)
        return tagged("Integer-", text);
    if (type == INT8OID)
        return tagged("Long-", text);
    const bool is_string = TypeCategory(type) == TYPCATEGORY_STRING;
    if (is_string && !(starts_with(trimmed(text), "{") && text.find("\"$") != std::string_view::npos))
        return tagged("String-", text);
    if (!is_string && type != JSONOID && type != JSONBOID && type != NUMERICOID)
        refuse_mongodb_id();
    return mongodb_name(Json::of(parsed(c_string(text), JSONBOID)));
}

// Keys that are equal without being spelled alike must get one digest.
bool ignores_case(const IdentityValue &value) {
    if (!OidIsValid(value.collation))
        return false;
    return !get_collation_isdeterministic(value.collation) ||
           (value.base_type >= FirstNormalObjectId && TypeCategory(value.base_type) == TYPCATEGORY_STRING);
}

} // namespace

FieldHash::FieldHash() {
    constexpr int kUsualSize = 128;
    joined_.data = static_cast<char *>(palloc(kUsualSize));
    joined_.maxlen = kUsualSize;
}

void FieldHash::add(std::string_view text) {
    text = as_utf8(text);
    enlargeStringInfo(&joined_, static_cast<int>(text.size()) + MAXINT8LEN + 2);
    char *end = joined_.data + joined_.len;
    end += pg_ultoa_n(text.size(), end);
    *end++ = ':';
    end = std::copy(text.begin(), text.end(), end);
    *end++ = ',';
    joined_.len = static_cast<int>(end - joined_.data);
}

void FieldHash::add(const Cell &cell, Oid base_type) {
    if (cell.is_set())
        add(canonical_text(cell.value, base_type));
    else
        appendStringInfoChar(&joined_, ',');
}

Datum FieldHash::finish_as_hex() {
    return hex_text(sha256({joined_.data, static_cast<std::size_t>(joined_.len)}).view());
}

Datum FieldHash::finish_as_bytea() {
    return text_datum(sha256({joined_.data, static_cast<std::size_t>(joined_.len)}).view());
}

Cell computed_id(const History &history, const Cell *cells) {
    FieldHash hash;
    switch (history.id_strategy) {
    case IdStrategy::Fields:
        for (const int column : history.key)
            hash.add(cells[column], history.columns[column].base_type);
        return Cell::of(hash.finish_as_hex());
    case IdStrategy::Payload:
        for (const int index : history.by_first_name) {
            const Column &column = history.columns[index];
            if (index != history.id_column && !history.is_audit_column(index) && column.role != Role::Untracked &&
                cells[index].is_set()) {
                hash.add(column.first_name);
                hash.add(cells[index], column.base_type);
            }
        }
        return Cell::of(hash.finish_as_hex());
    case IdStrategy::MongoDb:
        for (int index = 0; index < history.columns.size(); index++) {
            const Column &column = history.columns[index];
            if (pg_strcasecmp(column.first_name, "_id") == 0 && cells[index].is_set())
                return Cell::of(hex_text(sha256(as_utf8(mongodb_name(cells[index].value, column.base_type))).view()));
        }
        return {};
    default:
        return {};
    }
}

Datum record_digest(const pg_uuid_t &salt, Span<const IdentityValue> identity) {
    FieldHash hash;
    hash.add(Cell::of(PointerGetDatum(&salt)), UUIDOID);
    for (const IdentityValue &value : identity)
        if (value.cell.is_set() && ignores_case(value))
            hash.add(lower_case(printed(value.cell.value, value.base_type)));
        else
            hash.add(value.cell, value.base_type);
    return hash.finish_as_bytea();
}

Datum record_digest(const History &history, const Cell *cells) {
    const Span<IdentityValue> identity = make_array<IdentityValue>(history.identity.size());
    for (int i = 0; i < identity.size(); i++) {
        const int index = history.identity[i].column;
        identity[i] = {cells[index], history.columns[index].base_type, history.columns[index].type.collation};
    }
    return record_digest(history.salt, identity);
}

} // namespace hevo
