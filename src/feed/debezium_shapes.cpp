#include "feed/debezium_shapes.h"

namespace hevo::debezium {
namespace {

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

} // namespace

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

} // namespace hevo::debezium
