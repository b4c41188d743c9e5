root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

EXTENSION = hevo_history
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/$(EXTENSION).control)

MODULE_big = $(EXTENSION)
OBJS := $(patsubst $(root)/%.cpp,%.o,$(sort $(wildcard $(root)/src/*/*.cpp $(root)/src/*/*/*.cpp)))
INSTALL_SQL = $(EXTENSION)--$(EXTVERSION).sql
RELEASES = $(notdir $(wildcard $(root)/extension/updates/[0-9]*))
UPDATE_SQL = $(RELEASES:%=$(EXTENSION)--%--$(EXTVERSION).sql)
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
$(OBJS): | $(addprefix $(CURDIR)/,$(sort $(dir $(OBJS))))
$(addprefix $(CURDIR)/,$(sort $(dir $(OBJS)))):
	mkdir -p $@

# The directories are listed so that removing a part rebuilds the scripts too.
$(DATA_built): $(shell find $(root)/extension)

$(INSTALL_SQL):
	bash $(root)/extension/assemble > $@

$(UPDATE_SQL): $(EXTENSION)--%--$(EXTVERSION).sql:
	bash $(root)/extension/assemble $* > $@
