// What hevo.progress shows. It rides on the progress report of COPY, in parameters that COPY leaves unused.
#pragma once

#include "pg/guard.h"

namespace hevo {

class Progress {
public:
    enum class Phase { Reading = 1, Waiting, Comparing, Sorting, Writing };

    // `meanwhile` is run every few rows, for a caller that has something else to attend to.
    Progress(Oid history, int64 load, std::optional<Work> meanwhile = {})
        : history_(history), load_(load), meanwhile_(meanwhile) {}

    void set_load(int64 load) { load_ = load; }
    void enter(Phase phase) {
        phase_ = phase;
        report();
    }
    void count_row() { count(rows_); }
    void count_record() { count(records_); }
    void count_write() { count(writes_); }
    void finish() const;

private:
    void count(int64 &counter) {
        if (++counter % 32 == 0 && meanwhile_)
            (*meanwhile_)();
        if (counter % 1024 == 0)
            report();
    }
    void report();

    int64 history_;
    int64 load_;
    std::optional<Work> meanwhile_;
    Phase phase_ = Phase::Reading;
    int64 rows_ = 0;
    int64 records_ = 0;
    int64 writes_ = 0;
    bool started_command_ = false;
};

} // namespace hevo
