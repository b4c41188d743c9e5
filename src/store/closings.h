// New endings for stored versions, held back because PostgreSQL allows no update while an index worker runs.
#pragma once

#include "store/table.h"

namespace hevo {

class Closings {
public:
    Closings(const History &history, Time loaded_at, Table &versions, Output &output)
        : history_(history), loaded_at_(loaded_at), versions_(versions), output_(output) {}

    // The output must take writes in any order.
    void add(RowHandle version, const Ending &ending);
    void flush();

private:
    struct Closing {
        RowHandle version;
        Ending ending;
    };

    const History &history_;
    Time loaded_at_;
    Table &versions_;
    Output &output_;
    Vector<Closing> waiting_ = make_vector<Closing>();
};

} // namespace hevo
