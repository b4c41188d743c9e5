// Reads the versions in force for a snapshot's join. A parallel worker takes a share of a large table.
#pragma once

#include "catalog/history.h"
#include "load/parts.h"
#include "load/version_table.h"
#include "pg/scan.h"
#include "pg/worker.h"

namespace hevo {

struct VersionJob;

class VersionImages {
public:
    using Visitor = Callback<const VersionTable::Entry &>;

    // The images are of the first `width` columns.
    VersionImages(const History &history, Time at, int width) : history_(history), at_(at), width_(width) {}

    // Has a worker begin to write them to parts of its own, if there is one. The caller is then in parallel mode.
    bool start_spilling(Parts::Shape shape);
    bool is_spilling() const { return worker_.is_started() && shape_.count > 0; }
    // Visits all that the worker does not spill, in no fixed order, and perhaps in parallel mode.
    void scan(Visitor visit);
    // Comes after the scan.
    Spill spilled_part(int part) const;
    // Ends parallel mode.
    void close();

private:
    bool start_worker();

    const History &history_;
    Time at_;
    int width_;
    Parts::Shape shape_;
    Worker worker_;
    VersionJob *job_ = nullptr;
    std::optional<ReadView> view_;
};

} // namespace hevo
