// Collects the rows that a merge would insert or change, and writes nothing.
#pragma once

#include "store/table.h"

namespace hevo {

struct RowPlace {
    Oid leaf;
    RowHandle handle;

    bool operator<(const RowPlace &other) const {
        return std::pair(leaf, handle) < std::pair(other.leaf, other.handle);
    }
};

struct Preview {
    Tuplestorestate *rows;
    // For a reading function, which sees the history as its statement does, and not as of the latest commit.
    bool is_of_statement = false;
    Callback<RowPlace> *outdate = nullptr; // gets each stored row that would be changed or removed
};

class PreviewOutput final : public Output {
public:
    PreviewOutput(const Preview &preview, const Table &table) : preview_(preview), table_(table) {}

    void insert(TupleTableSlot *row) override { tuplestore_puttupleslot(preview_.rows, row); }
    void update(RowHandle handle, TupleTableSlot *row) override {
        remove(handle);
        insert(row);
    }
    void remove(RowHandle handle) override {
        if (preview_.outdate != nullptr)
            (*preview_.outdate)({RelationGetRelid(table_.leaf().relation()), handle});
    }
    void finish() override {}

private:
    const Preview &preview_;
    const Table &table_;
};

} // namespace hevo
