root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

EXTENSION = hevo_history
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/$(EXTENSION).control)

MODULE_big = $(EXTENSION)
OBJS := $(patsubst $(root)/%.cpp,%.o,$(sort $(wildcard $(root)/src/*/*.cpp)))
DATA = $(patsubst $(root)/%,%,$(wildcard $(root)/sql/updates/*.sql))
INSTALL_SQL = $(EXTENSION)--$(EXTVERSION).sql
UPDATE_SQL = $(patsubst $(root)/sql/updates/%/,$(EXTENSION)--%--$(EXTVERSION).sql,$(dir $(wildcard $(root)/sql/updates/*/before.sql)))
DATA_built = $(INSTALL_SQL) $(UPDATE_SQL)
EXTRA_CLEAN = $(OBJS:.o=.d)

REGRESS = $(basename $(notdir $(sort $(wildcard $(root)/sql/*.sql))))
REGRESS_OPTS = --load-extension=$(EXTENSION)

PG_CPPFLAGS = -I$(root)/src -isystem $(libpq_srcdir) -idirafter $(root)/src/pg/fallback -MMD -MP
# PostgreSQL 15's headers still say "register". Calls that skip the linker's stubs make a one-row load faster.
PG_CXXFLAGS = -std=c++17 -Wno-register -fno-exceptions -fno-rtti -fvisibility=hidden -fvisibility-inlines-hidden \
	-fno-plt $(EXTRA_FLAGS)
SHLIB_LINK = $(libpq) -lcrypto -lstdc++ $(EXTRA_FLAGS)

# The bitcode rule ignores PG_CXXFLAGS.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A packaged PostgreSQL, such as conda's, may name a compiler that only its builder had.
ifeq ($(shell command -v $(firstword $(CXX))),)
CC = cc
CXX = c++
override CFLAGS =
# GCC takes this for C++ only from version 13.
override CXXFLAGS := $(filter-out -fexcess-precision=standard,$(CXXFLAGS))
endif

-include $(OBJS:.o=.d)

# For a build outside the source tree, by make -f. Only sources are looked for there, never another build's objects.
srcdir = $(root)
VPATH =
vpath %.cpp $(root)
vpath %.control $(root)
vpath sql/%.sql $(root)
$(OBJS): | $(addprefix $(CURDIR)/,$(sort $(dir $(OBJS))))
$(addprefix $(CURDIR)/,$(sort $(dir $(OBJS)))):
	mkdir -p $@

# A script is the definitions, between the one-time steps in directory $(1) and those that all scripts share.
sql_parts = $(root)/sql/include/preamble.sql $(foreach pattern,$(1)/before* $(root)/sql/unreleased/before* \
	$(root)/sql/definitions/* $(1)/after* $(root)/sql/unreleased/after*,$(sort $(wildcard $(pattern).sql)))

# The directories are listed so that removing a part rebuilds the scripts too.
$(DATA_built): $(wildcard $(root)/sql/*/ $(root)/sql/*/*.sql $(root)/sql/updates/*/*.sql)

$(INSTALL_SQL):
	cat $(call sql_parts,$(root)/sql/install) > $@

$(UPDATE_SQL): $(EXTENSION)--%--$(EXTVERSION).sql:
	cat $(call sql_parts,$(root)/sql/updates/$*) > $@
