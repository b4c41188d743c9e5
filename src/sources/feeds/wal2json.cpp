// wal2json: format 1 has a transaction in each message, and format 2 a change.
#include "sources/feeds/format.h"
#include "sources/rows/controls.h"
#include "sources/rows/times.h"

namespace hevo {
namespace {

std::optional<Time> time_of(const Json &message) {
    const Json time = message["timestamp"];
    return time.is_null() ? std::nullopt : commit_time(parse_time(time.spelled()));
}

Sequence position_in(const Json &lsn) {
    return lsn.is_null() ? std::nullopt : Sequence(read_sequence(Given::text(lsn.spelled())));
}

Fields parallel_fields(const Json &names, const Json &types, const Json &values) {
    if (names.size() != values.size())
        refuse_message("the change has not as many values as names");
    const Fields fields = make_array<Field>(names.size());
    for (int i = 0; i < fields.size(); i++) {
        if (!names.at(i).is_string() || !values.is_array())
            refuse_message("the change has a column with no name or no value");
        fields[i] = {names.at(i).text(), values.at(i), types.at(i)};
    }
    return fields;
}

Fields listed_fields(const Json &columns) {
    const Fields fields = make_array<Field>(columns.size());
    for (int i = 0; i < fields.size(); i++) {
        const Json column = columns.at(i);
        if (!column["name"].is_string() || !column.has("value"))
            refuse_message("the change has a column with no name or no value");
        fields[i] = {column["name"].text(), column["value"], column["type"]};
    }
    return fields;
}

Change change_of(Op op, Fields row, Fields old_key) {
    Change change;
    change.op = op;
    change.row = op == Op::Delete ? old_key : row;
    change.omits_unchanged = op == Op::Update;
    if (op == Op::Update)
        change.former = old_key;
    return change;
}

Op op_named(std::string_view name) {
    if (name == "I" || name == "insert")
        return Op::Insert;
    if (name == "U" || name == "update")
        return Op::Update;
    if (name == "D" || name == "delete")
        return Op::Delete;
    refuse_message("the change has an unknown action or kind");
}

void decode_transaction(const Json &message, ObjectFilter &filter, Vector<Change> &changes) {
    const Json list = message["change"];
    for (int place = 0; place < list.size(); place++) {
        const Json item = list.at(place);
        if (item["kind"].text() == "message" || !filter.picks(item["schema"].text(), item["table"].text()))
            continue;
        const Json old = item["oldkeys"];
        Change &change =
            changes.push(change_of(op_named(item["kind"].text()),
                                   parallel_fields(item["columnnames"], item["columntypes"], item["columnvalues"]),
                                   parallel_fields(old["keynames"], old["keytypes"], old["keyvalues"])));
        change.stamp = message;
        change.time = time_of(message);
        // Each change took more than a byte of the log, so these positions are all the transaction's own.
        const Sequence end = position_in(message["nextlsn"]);
        change.sequence = std::max<int64>(end.value_or(0), list.size()) - list.size() + place;
        if (!end)
            change.log.id = Log::kNone;
    }
}

void decode_change(const Json &message, ObjectFilter &filter, Vector<Change> &changes) {
    const std::string_view action = message["action"].text();
    if (action == "B" || action == "C" || action == "M" ||
        !filter.picks(message["schema"].text(), message["table"].text()))
        return;
    Change &change = changes.push(action == "T" ? Change{}
                                                : change_of(op_named(action), listed_fields(message["columns"]),
                                                            listed_fields(message["identity"])));
    change.is_truncate = action == "T";
    if (change.is_truncate)
        filter.check_truncate(message["schema"].text(), message["table"].text());
    change.stamp = message;
    change.time = time_of(message);
    change.sequence = position_in(message["lsn"]);
}

// Format 1 keeps names and values apart, so an excluded value becomes null.
Json filter_values(const Json &names, const Json &values, const Exclusions &exclusions) {
    if (!values.is_array() || names.size() != values.size())
        return {};
    int place = 0;
    return map_elements(values, [&](const Json &value) {
        const std::string_view name = names.at(place++).text();
        return exclusions.excludes(name) ? Json() : exclusions.filter_value(name, value);
    });
}

// Of a message in either format, or any part of one.
Json filter_part(const Json &part, const Exclusions &exclusions) {
    check_stack_depth();
    if (part.is_array())
        return map_elements(part, [&](const Json &element) { return filter_part(element, exclusions); });
    return map_members(part, [&](std::string_view key, const Json &member) {
        if (key == "columnvalues" || key == "keyvalues")
            return filter_values(part[key == "keyvalues" ? "keynames" : "columnnames"], member, exclusions);
        if (key != "value")
            return filter_part(member, exclusions);
        const std::string_view name = part["name"].text();
        return exclusions.excludes(name) ? Json() : exclusions.filter_value(name, member);
    });
}

// The types that mean the same in every database. A message must not pick any other code to run.
// clang-format off
constexpr std::array<Oid, 48> kPortableTypes{
    TEXTOID, INT4OID, INT8OID, VARCHAROID, TIMESTAMPTZOID, TIMESTAMPOID, NUMERICOID, BOOLOID, JSONBOID, UUIDOID,
    DATEOID, INT2OID, FLOAT8OID, FLOAT4OID, BYTEAOID, JSONOID, BPCHAROID, TIMEOID, TIMETZOID, INTERVALOID, MONEYOID,
    BITOID, VARBITOID, INETOID, CIDROID, MACADDROID, MACADDR8OID, OIDOID, PG_LSNOID, TSVECTOROID, XMLOID, POINTOID,
    LINEOID, LSEGOID, BOXOID, PATHOID, POLYGONOID, CIRCLEOID, INT4RANGEOID, INT8RANGEOID, NUMRANGEOID, DATERANGEOID,
    TSRANGEOID, TSTZRANGEOID, INT4MULTIRANGEOID, INT8MULTIRANGEOID, DATEMULTIRANGEOID, TSTZMULTIRANGEOID};
// clang-format on

// Text for any other. The name is not parsed as SQL, since wal2json takes the quotes off one such as "Order".
Oid type_named(std::string_view name) {
    const bool is_array = ends_with(name, "[]");
    if (is_array)
        name.remove_suffix(2);
    if (const std::size_t open = name.find('('), close = name.rfind(')'); open < close && close != name.npos)
        name = psprintf("%s%s", c_string(name.substr(0, open)), c_string(name.substr(close + 1)));
    if (starts_with(name, "interval "))
        name = "interval";
    // Without include-typmod it is the catalog's own name, such as int4 or _int4.
    const Oid catalogued = name.size() < NAMEDATALEN
                               ? GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(c_string(name)),
                                                 ObjectIdGetDatum(PG_CATALOG_NAMESPACE))
                               : InvalidOid;
    for (const Oid type : kPortableTypes) {
        if (type == catalogued || name == format_type_be(type))
            return is_array ? get_array_type(type) : type;
        if (OidIsValid(catalogued) && get_array_type(type) == catalogued)
            return catalogued;
    }
    return TEXTOID;
}

class Wal2Json final : public Format {
public:
    bool omits_unchanged() const override { return true; }
    bool sends_old_rows() const override { return true; }
    bool has_typed_source() const override { return true; }
    // The source may print in any style. Only this one reads them all, as in it "-1 2:03:04" is negative throughout.
    int interval_style() const override { return INTSTYLE_SQL_STANDARD; }

    void decode(const Json &message, ObjectFilter &filter, Vector<Change> &changes) const override {
        if (message["change"].is_array())
            decode_transaction(message, filter, changes);
        else if (message["action"].is_string())
            decode_change(message, filter, changes);
        else
            refuse_message("the message has neither the \"change\" list nor the \"action\" of wal2json");
    }

    Json transaction_of(const Change &change) const override { return change.stamp["xid"]; }

    Json filter_message(const Json &message, const Exclusions &exclusions) const override {
        return message.has("change") || message.has("action") ? filter_part(message, exclusions)
                                                              : exclusions.filter_record(message);
    }

    Oid stated_type(const Field &field) const override {
        return field.type.is_string() ? type_named(field.type.text()) : InvalidOid;
    }

    // Strings are in PostgreSQL's text form, also for json. Only bytea lacks its \x.
    Given read(const Field &field, const Column &column) const override {
        if (!field.value.is_string())
            return Format::read(field, column);
        const std::string_view text = field.value.text();
        const bool is_bytea = field.type.is_string() ? field.type.text() == "bytea" : column.base_type == BYTEAOID;
        return Given::text(is_bytea && !starts_with(text, "\\x") ? psprintf("\\x%s", c_string(text)) : text);
    }
};

} // namespace

const Format &wal2json_format() {
    static const Wal2Json format;
    return format;
}

} // namespace hevo
