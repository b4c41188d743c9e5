#include "sources/feeds/debezium_values.h"

#include "sources/feeds/debezium_times.h"
#include "sources/rows/times.h"

namespace hevo::debezium {
namespace {

struct Kind {
    std::string_view name;
    Oid type;
    int64 nanoseconds = 0; // in one unit, where a number counts time
};

constexpr int64 kMicro = 1000;
constexpr int64 kMilli = 1000 * kMicro;

// Logical names, then the schema's own types.
constexpr std::array<Kind, 43> kKinds{{
    {"org.apache.kafka.connect.data.Decimal", NUMERICOID},
    {"org.apache.kafka.connect.data.Date", DATEOID, USECS_PER_DAY *kMicro},
    {"org.apache.kafka.connect.data.Time", TIMEOID, kMilli},
    {"org.apache.kafka.connect.data.Timestamp", TIMESTAMPOID, kMilli},
    {"io.debezium.data.VariableScaleDecimal", NUMERICOID},
    {"io.debezium.data.Bits", BITOID},
    {"io.debezium.data.Json", JSONBOID},
    {"io.debezium.data.Uuid", UUIDOID},
    {"io.debezium.time.Date", DATEOID, USECS_PER_DAY *kMicro},
    {"io.debezium.time.Time", TIMEOID, kMilli},
    {"io.debezium.time.MicroTime", TIMEOID, kMicro},
    {"io.debezium.time.NanoTime", TIMEOID, 1},
    {"io.debezium.time.Timestamp", TIMESTAMPOID, kMilli},
    {"io.debezium.time.MicroTimestamp", TIMESTAMPOID, kMicro},
    {"io.debezium.time.NanoTimestamp", TIMESTAMPOID, 1},
    {"io.debezium.time.IsoDate", DATEOID},
    {"io.debezium.time.IsoTime", TIMEOID},
    {"io.debezium.time.IsoTimestamp", TIMESTAMPOID},
    {"io.debezium.time.ZonedTimestamp", TIMESTAMPTZOID},
    {"io.debezium.time.ZonedTime", TIMETZOID},
    {"io.debezium.time.MicroDuration", INTERVALOID, kMicro},
    {"io.debezium.time.NanoDuration", INTERVALOID, 1},
    {"io.debezium.time.Interval", INTERVALOID},
    {"io.debezium.time.StructuredDate", DATEOID},
    {"io.debezium.time.StructuredTime", TIMEOID},
    {"io.debezium.time.StructuredZonedTime", TIMETZOID},
    {"io.debezium.time.StructuredTimestamp", TIMESTAMPOID},
    {"io.debezium.time.StructuredZonedTimestamp", TIMESTAMPTZOID},
    {"io.debezium.time.StructuredDuration", INTERVALOID},
    {"int8", INT2OID},
    {"int16", INT2OID},
    {"int32", INT4OID},
    {"int64", INT8OID},
    {"float", FLOAT4OID},
    {"float32", FLOAT4OID},
    {"double", FLOAT8OID},
    {"float64", FLOAT8OID},
    {"boolean", BOOLOID},
    {"string", TEXTOID},
    {"bytes", BYTEAOID},
    {"array", JSONBOID},
    {"map", JSONBOID},
    {"struct", JSONBOID},
}};

const Kind *kind_named(std::string_view name) {
    const auto *found = std::find_if(kKinds.begin(), kKinds.end(), [&](const Kind &kind) { return kind.name == name; });
    return found != kKinds.end() ? found : nullptr;
}

const Kind *kind_of(const Json &type) {
    if (type.is_null())
        return nullptr;
    const Kind *logical = kind_named(type["name"].text());
    return logical != nullptr ? logical : kind_named(type["type"].text());
}

bool is_temporal(Oid type) {
    return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID || type == TIMEOID || type == TIMETZOID ||
           type == INTERVALOID;
}

bool is_numeric(Oid type) {
    return type == NUMERICOID || type == FLOAT8OID || type == FLOAT4OID || type == INT8OID || type == INT4OID ||
           type == INT2OID || type == MONEYOID || type == OIDOID;
}

bool is_geometric(Oid type) {
    return type == POINTOID || type == LINEOID || type == CIRCLEOID || type == LSEGOID || type == BOXOID ||
           type == PATHOID || type == POLYGONOID;
}

// An extension's type has no fixed OID.
bool is_hstore(Oid type) {
    return type >= FirstNormalObjectId &&
           ends_with(format_type_extended(type, -1, FORMAT_TYPE_FORCE_QUALIFY), ".hstore");
}

[[noreturn]] void refuse_ambiguous(const char *question, const char *setting) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("without a schema it is ambiguous: %s", question),
            errhint("Set value.converter.schemas.enable=true, or %s.", setting));
}

Datum numeric_of(int64 number) {
    return NumericGetDatum(int64_to_numeric(number));
}

// A big-endian signed integer, in base64.
Given decimal(const Json &unscaled, const Json &scale) {
    constexpr std::size_t kLongest = 1024;
    const std::string_view bytes = view_of(from_base64(unscaled.text()));
    if (bytes.empty() || bytes.size() > kLongest || scale.is_null())
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("a decimal needs a scale, and from 1 to %zu bytes", kLongest));
    const Datum base = numeric_of(1 << BITS_PER_BYTE);
    Datum number = numeric_of(static_cast<int8>(bytes[0]));
    for (const char byte : bytes.substr(1))
        number = DirectFunctionCall2(numeric_add, DirectFunctionCall2(numeric_mul, number, base),
                                     numeric_of(static_cast<uint8>(byte)));
    const Datum unit = parsed(psprintf("1e%d", -pg_strtoint16(c_string(scale.spelled()))), NUMERICOID);
    return Given::of(DirectFunctionCall2(numeric_mul, number, unit), NUMERICOID);
}

// What stands for an untouched TOAST value is this text, as the column's type can hold it.
constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";

// An element of an array of numbers, in any decimal.handling.mode.
std::optional<int64> code_in(const Json &element, const Json &type) {
    if (element.is_number())
        return element.integer();
    if (element.has("scale") && element.has("value"))
        return whole_number(decimal(element["value"], element["scale"]).value);
    if (const Kind *kind = kind_of(type); kind != nullptr && kind->type == NUMERICOID && element.is_string())
        return whole_number(decimal(element, type["parameters"]["scale"]).value);
    return is_plain_number(element.text()) ? whole_number(parsed(c_string(element.text()), NUMERICOID)) : std::nullopt;
}

bool is_placeholder(const Json &value, const Json &type) {
    // As it is, in base64, in hex, as a UUID, and as an hstore in JSON.
    static constexpr std::array<std::string_view, 5> kSpellings{
        kPlaceholder,
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
        "b68a35a7-17ad-35b3-af2a-ae46edb4545a", R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})"};
    if (value.is_string())
        return std::find(kSpellings.begin(), kSpellings.end(), value.text()) != kSpellings.end();
    if (value.is_object())
        return is_placeholder(value[value.size() == 1 ? kPlaceholder : value.has("wkb") ? "wkb" : "value"], {});
    if (value.size() == 1)
        return is_placeholder(value.at(0), {});
    bool is_byte_codes = value.size() == static_cast<int>(kPlaceholder.size());
    for (int i = 0; is_byte_codes && i < value.size(); i++)
        is_byte_codes = code_in(value.at(i), type["items"]) == kPlaceholder[i];
    return is_byte_codes;
}

// The length that the schema gives a bit string, unless it stands for no limit.
std::optional<int> stated_bits(const Json &type) {
    const Json length = type["parameters"]["length"];
    const int64 count = length.is_null() ? 0 : strtoi64(c_string(length.spelled()), nullptr, 10);
    return count > 0 && count <= MaxAttrSize ? std::optional(static_cast<int>(count)) : std::nullopt;
}

// The bytes are a little-endian number, so only a fixed length tells how many zeros lead.
Given bit_string(const Field &field, const Column &column) {
    const std::string_view bytes = view_of(from_base64(field.value.text()));
    const auto bit = [&](std::size_t place) {
        const std::size_t byte = place / BITS_PER_BYTE;
        return byte < bytes.size() && (static_cast<uint8>(bytes[byte]) >> (place % BITS_PER_BYTE) & 1) != 0;
    };
    int32 declared = column.type.typmod;
    getBaseTypeAndTypmod(column.type.oid, &declared);
    int fixed = stated_bits(field.type).value_or(1);
    if (declared > 0 && (column.base_type == BITOID || column.base_type == VARBITOID))
        fixed = column.base_type == BITOID ? declared : 1;

    std::size_t length = std::max<std::size_t>(bytes.size() * BITS_PER_BYTE, fixed);
    while (length > static_cast<std::size_t>(fixed) && !bit(length - 1))
        length--;
    char *digits = static_cast<char *>(palloc(length));
    for (std::size_t i = 0; i < length; i++)
        digits[i] = bit(length - 1 - i) ? '1' : '0';
    return Given::text({digits, length});
}

// From either hstore.handling.mode: an object, or its JSON in a string.
Given hstore(const Json &value) {
    const Json pairs = value.is_string() ? Json::parse(value.text()) : value;
    if (!pairs.is_object())
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("an hstore must come as an object"));
    StringInfoData text;
    initStringInfo(&text);
    const auto quote = [&](std::string_view part) {
        appendStringInfoChar(&text, '"');
        for (const char byte : part) {
            if (byte == '"' || byte == '\\')
                appendStringInfoChar(&text, '\\');
            appendStringInfoChar(&text, byte);
        }
        appendStringInfoChar(&text, '"');
    };
    pairs.each_member([&](std::string_view key, const Json &member) {
        appendStringInfoString(&text, text.len == 0 ? "" : ",");
        quote(key);
        appendStringInfoString(&text, member.is_null() ? "=>NULL" : "=>");
        if (!member.is_null())
            quote(member.spelled());
    });
    return Given::text(text.data);
}

[[noreturn]] void refuse_shape(Oid type) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("it is not a shape of type %s", format_type_be(type)),
            errhint("Give the column the type that it has in the source, or jsonb."));
}

// The OpenGIS "well-known binary" of a flat point, line string, or polygon with no holes.
class WellKnownBinary {
public:
    enum Kind : uint32 { kPoint = 1, kLineString = 2, kPolygon = 3 };

    WellKnownBinary(std::string_view bytes, Oid type) : bytes_(bytes), type_(type) {}

    Names points(Kind kind) {
        is_little_endian_ = take(1) != 0;
        if (take(sizeof(uint32)) != kind || (kind == kPolygon && take(sizeof(uint32)) != 1))
            refuse_shape(type_);
        const uint64 count = kind == kPoint ? 1 : take(sizeof(uint32));
        if (count == 0 || count * 2 * sizeof(double) != bytes_.size())
            refuse_shape(type_);
        const Names points = make_array<const char *>(static_cast<int>(count));
        for (const char *&point : points) {
            CHECK_FOR_INTERRUPTS();
            const char *x = coordinate();
            point = psprintf("(%s,%s)", x, coordinate());
        }
        return points;
    }

private:
    uint64 take(std::size_t size) {
        if (bytes_.size() < size)
            refuse_shape(type_);
        uint64 number = 0;
        for (std::size_t i = 0; i < size; i++)
            number = number << BITS_PER_BYTE | static_cast<uint8>(bytes_[is_little_endian_ ? size - 1 - i : i]);
        bytes_.remove_prefix(size);
        return number;
    }

    const char *coordinate() {
        const uint64 bits = take(sizeof(double));
        double number;
        memcpy(&number, &bits, sizeof(number));
        return c_string(printed(Float8GetDatum(number), FLOAT8OID));
    }

    std::string_view bytes_;
    Oid type_;
    bool is_little_endian_ = false;
};

const char *listed(Names points, const char *brackets) {
    StringInfoData text;
    initStringInfo(&text);
    for (const char *point : points)
        appendStringInfo(&text, "%c%s", text.len == 0 ? brackets[0] : ',', point);
    appendStringInfoChar(&text, brackets[1]);
    return text.data;
}

const char *from_binary(const Json &value, Oid type) {
    WellKnownBinary binary(view_of(from_base64(value["wkb"].text())), type);
    if (type == POINTOID)
        return binary.points(WellKnownBinary::kPoint)[0];
    if (type == LSEGOID || type == PATHOID)
        return listed(binary.points(WellKnownBinary::kLineString),
                      value["extensions"]["closed"].text() == "true" ? "()" : "[]");

    // A ring ends with its first point again.
    const Names ring = binary.points(WellKnownBinary::kPolygon);
    if (type == POLYGONOID)
        return listed(ring.part(0, ring.size() - static_cast<int>(ring.size() > 1 && same_name(ring[0], ring.back()))),
                      "()");
    if (value["extensions"]["type"].text() != "box" || ring.size() != 5)
        refuse_shape(type);
    return psprintf("%s,%s", ring[0], ring[2]);
}

// The text of a point, line, circle, lseg, box, path or polygon, from the object that Debezium makes of it.
Given shape_from(const Json &value, Oid type) {
    const auto number = [&](const Json &object, const char *name) {
        if (object[name].is_null())
            refuse_shape(type);
        return c_string(object[name].spelled());
    };
    if (type == POINTOID && value.has("x"))
        return Given::text(psprintf("(%s,%s)", number(value, "x"), number(value, "y")));
    if (type == LINEOID)
        return Given::text(psprintf("{%s,%s,%s}", number(value, "a"), number(value, "b"), number(value, "c")));
    if (type == CIRCLEOID)
        return Given::text(psprintf("<(%s,%s),%s>", number(value["center"], "x"), number(value["center"], "y"),
                                    number(value, "radius")));
    return Given::text(from_binary(value, type));
}

// What reads alike with and without a schema, since only the column's type calls for it.
std::optional<Given> read_for_column(const Json &value, Oid type) {
    if (value.is_string() && is_temporal(type))
        return spelled_time(value.text(), type);
    if (value.is_string() && is_numeric(type)) {
        static constexpr std::array<std::pair<std::string_view, const char *>, 3> kWords{
            {{"NAN", "NaN"}, {"POSITIVE_INFINITY", "Infinity"}, {"NEGATIVE_INFINITY", "-Infinity"}}};
        for (const auto &[word, number] : kWords)
            if (value.text() == word)
                return Given::text(number);
    }
    if (value.is_boolean() && (type == BITOID || type == VARBITOID))
        return Given::text(value.is_true() ? "1" : "0");
    if (value.is_object() && is_geometric(type))
        return shape_from(value, type);
    if ((value.is_object() || starts_with(value.text(), "{")) && is_hstore(type))
        return hstore(value);
    return {};
}

std::optional<Given> read_stated_number(const Field &field, const Kind &kind, const Column &column) {
    // Version 0.1.0 gave a NanoDuration a bigint column.
    const bool is_kept_as_count = kind.type == INTERVALOID && kind.nanoseconds == 1 && column.base_type == INT8OID;
    if (kind.nanoseconds != 0 && !is_kept_as_count)
        return counted_time(field.value, kind.type, kind.nanoseconds, column);
    if (is_temporal(column.base_type) && field.type["name"].is_string())
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("it is not known what a number of type \"%s\" counts", abridged(field.type["name"].text())),
                errhint("Give the column a numeric type."));
    return {};
}

std::optional<Given> read_stated(const Field &field, const Kind &kind, const Column &column) {
    const Json &value = field.value;
    if (value.is_number())
        return read_stated_number(field, kind, column);
    if (kind.type == NUMERICOID && value.is_object())
        return decimal(value["value"], value["scale"]);
    if (is_temporal(kind.type) && value.is_object() && !is_json_type(column.base_type))
        return structured_time(value, kind.type);
    if (!value.is_string())
        return {};
    if (kind.type == NUMERICOID)
        return decimal(value, field.type["parameters"]["scale"]);
    if (kind.type == BITOID && column.base_type != BYTEAOID && !is_numeric(column.base_type))
        return bit_string(field, column);
    if (kind.type == BYTEAOID || kind.type == BITOID)
        return Given::of(from_base64(value.text()), BYTEAOID);
    if (column.base_type == BYTEAOID)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("it is ambiguous: a string may be hex, base64 or text"),
                errhint("Set binary.handling.mode=bytes."));
    return kind.type == JSONBOID ? std::optional(Given::text(value.text())) : std::nullopt;
}

bool could_be_base64(std::string_view text) {
    return !text.empty() && text.size() % 4 == 0 && text != "Infinity" &&
           text.find_first_of(".-_ ") == std::string_view::npos;
}

// The type of a structured time, by its parts.
Oid type_of_parts(const Json &parts, Oid otherwise) {
    if (parts["year"].is_null() && parts["hour"].is_null())
        return otherwise;
    const bool is_zoned = parts.has("offsetSeconds");
    if (parts["year"].is_null())
        return is_zoned ? TIMETZOID : TIMEOID;
    return parts["hour"].is_null() ? DATEOID : is_zoned ? TIMESTAMPTZOID : TIMESTAMPOID;
}

// Only the column's type says what was meant.
std::optional<Given> read_bare(const Field &field, const Column &column) {
    const Json &value = field.value;
    const Oid type = column.base_type;
    if (value.is_number() && type == DATEOID)
        return counted_time(value, DATEOID, USECS_PER_DAY * kMicro, column);
    if (value.is_number() && is_temporal(type))
        refuse_ambiguous("it may count milliseconds, microseconds or nanoseconds", "time.precision.mode=isostring");
    if (value.is_object() && is_temporal(type))
        return structured_time(value, value.has("seconds") ? INTERVALOID : type_of_parts(value, type));
    if (is_numeric(type) && value.has("scale") && value.has("value"))
        return decimal(value["value"], value["scale"]);
    if (!value.is_string())
        return {};
    if (is_numeric(type) && could_be_base64(value.text()))
        refuse_ambiguous("it may be a decimal in base64, whose scale only the schema has",
                         "value.converter.decimal.format=NUMERIC");
    if (type == BYTEAOID)
        return Given::of(from_base64(value.text()), BYTEAOID);
    if ((type == BITOID || type == VARBITOID) &&
        (value.text().empty() || value.text().find_first_not_of("01") != std::string_view::npos))
        return bit_string(field, column);
    return is_json_type(type) ? std::optional(Given::text(value.text())) : std::nullopt;
}

Oid scalar_type(const Json &type) {
    const Kind *kind = kind_of(type);
    if (kind == nullptr)
        return InvalidOid;
    return kind->type == BITOID && !stated_bits(type) ? VARBITOID : kind->type;
}

} // namespace

Oid stated_type(const Json &type) {
    const Json items = type["items"];
    const Oid element = scalar_type(items);
    // An array of arrays or of objects is one JSON value.
    const bool is_array = OidIsValid(element) && (element != JSONBOID || items["type"].text() == "string");
    return is_array ? get_array_type(element) : scalar_type(type);
}

std::optional<Given> read_encoded(const Field &field, const Column &column) {
    if (is_placeholder(field.value, field.type))
        return Given::unchanged();
    const Kind *kind = kind_of(field.type);
    const bool is_base64 = kind != nullptr && field.type["type"].text() == "bytes";
    if (const std::optional<Given> given = is_base64 ? std::nullopt : read_for_column(field.value, column.base_type))
        return given;
    return kind != nullptr ? read_stated(field, *kind, column) : read_bare(field, column);
}

} // namespace hevo::debezium
