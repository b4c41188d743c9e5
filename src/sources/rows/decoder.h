// Turns the rows of a source into events.
#pragma once

#include "sources/rows/builder.h"
#include "sources/rows/source.h"

namespace hevo {

class Decoder {
public:
    // What the history must gain before the source can be loaded.
    virtual Span<const NewColumn> new_columns(const History &history) = 0;
    // Comes once, before any row.
    virtual void bind(EventBuilder &builder) = 0;

    // A row that is to be skipped adds no event.
    virtual void decode(TupleTableSlot *row, Vector<Event> &events) = 0;
    // The records that a bad row is about.
    virtual void identify(TupleTableSlot *row, Vector<Event> &events) = 0;

    // The data columns that the source lacked, once it has been read.
    virtual Names missing_columns() const = 0;
    // The entries of the setting `exclude` that name one of the source's columns, or a part of one.
    virtual Names excluded_columns() const { return {}; }
    // The source's columns that must not be stored, even with a rejected row.
    virtual const Bitmapset *excluded_positions() const { return nullptr; }
    // What may be stored of any other column of a rejected row.
    virtual Json filter_reject(std::string_view column, const Json &value, const Exclusions &exclusions) const {
        return exclusions.filter_value(column, value);
    }

protected:
    ~Decoder() = default;
};

} // namespace hevo
