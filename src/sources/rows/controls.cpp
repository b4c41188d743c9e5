#include "sources/rows/controls.h"

namespace hevo {
namespace {

constexpr std::array<std::pair<std::string_view, Op>, 10> kOps{{
    {"u", Op::Update},
    {"i", Op::Insert},
    {"r", Op::Read},
    {"d", Op::Delete},
    {"c", Op::Insert},
    {"insert", Op::Insert},
    {"create", Op::Insert},
    {"update", Op::Update},
    {"delete", Op::Delete},
    {"read", Op::Read},
}};

std::string_view text_of(const Given &given) {
    return trimmed(canonical_text(given.value, given.type));
}

} // namespace

Op read_op(const Given &given) {
    const std::string_view text = text_of(given);
    for (const auto &[spelling, op] : kOps)
        if (text.size() == spelling.size() && pg_strncasecmp(text.data(), spelling.data(), text.size()) == 0)
            return op;
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("the operation is unknown"),
            errhint("Use I, U, D, R, c, insert, create, update, delete or read."));
}

bool read_flag(const Given &given) {
    return DatumGetBool(given.type == BOOLOID ? given.value : parsed(c_string(text_of(given)), BOOLOID));
}

int64 read_sequence(const Given &given) {
    if (given.type == INT8OID)
        return DatumGetInt64(given.value);
    if (given.type == INT4OID)
        return DatumGetInt32(given.value);
    const char *text = c_string(text_of(given));
    // A whole number may come as 7.0, or from a float as 1e+15.
    if (strchr(text, '.') != nullptr || given.type == FLOAT8OID)
        text = c_string(canonical_text(parsed(text, NUMERICOID), NUMERICOID));
    if (strchr(text, '/') == nullptr)
        return DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(text)));
    const XLogRecPtr position = DatumGetLSN(DirectFunctionCall1(pg_lsn_in, CStringGetDatum(text)));
    if (position > PG_INT64_MAX)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("the position does not fit a bigint"));
    return static_cast<int64>(position);
}

Names read_names(const Given &given) {
    return names_in(given.type == TEXTARRAYOID ? given.value : parsed(c_string(text_of(given)), TEXTARRAYOID));
}

void check_not_of_a_version(const char *holder, const char *name) {
    if (pg_strcasecmp(name, kMetaNames[kValidFrom]) == 0 || pg_strcasecmp(name, kMetaNames[kValidTo]) == 0)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s holds versions, not changes", holder),
                errdetail("It has \"%s\", which a load would ignore.", name),
                errhint("Take a table of versions over with hevo.adopt, or make a history of a query with hevo.derive. "
                        "To load the rows as changes, leave out %s and %s.",
                        kMetaNames[kValidFrom], kMetaNames[kValidTo]));
}

} // namespace hevo
