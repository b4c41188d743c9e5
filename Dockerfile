# Untested: no test builds this image.
ARG PG_MAJOR=18

FROM postgres:$PG_MAJOR AS build
RUN apt-get update && \
    apt-get install -y --no-install-recommends g++ make libssl-dev postgresql-server-dev-$PG_MAJOR
COPY Makefile hevo_history.control /source/
COPY extension /source/extension
COPY src /source/src
RUN make -C /source -j"$(nproc)" install DESTDIR=/staged

FROM postgres:$PG_MAJOR
COPY --from=build /staged/usr /usr
