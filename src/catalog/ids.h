// The hashes that name a record: its __hevo_id, and the salted one that outlives its erasure.
#pragma once

#include "catalog/history.h"

namespace hevo {

// Joins values so that no two lists give the same bytes, and hashes them.
class FieldHash {
public:
    FieldHash();

    void add(std::string_view text);
    void add(const Cell &cell, Oid base_type);
    Datum finish_as_hex();
    Datum finish_as_bytea();

private:
    StringInfoData joined_{};
};

// The id under the fields, payload or mongodb strategy. NULL under the others, whose ids come with the rows.
Cell computed_id(const History &history, const Cell *cells);

struct IdentityValue {
    Cell cell;
    Oid base_type;
    Oid collation;
};

Datum record_digest(const pg_uuid_t &salt, Span<const IdentityValue> identity);
Datum record_digest(const History &history, const Cell *cells);

} // namespace hevo
